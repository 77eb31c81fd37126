/* Which repositories a run is for, and so what it may borrow. Nothing that a sandbox wrote decides that. */
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/git/remote.h"
#include "scrubber/plan/plan.h"

#include <string.h>

/* The pinned repository of a remote, pinning it now if it is seen for the first time. NULL if there is none.
 */
static const char *pinned(struct plan *plan, const char *remote, bool announce)
{
    struct workspace *workspace = &plan->workspace;
    struct repo seen;
    struct error error;
    int found = git_remote_repo(workspace, remote, &seen, &error);
    const char *pin = json_text_at(workspace->record, remote);
    if (found < 0)
        plan_notice(plan, "%s", error.text);
    if (found <= 0 || text_equal(pin, repo_format(&seen).text))
        return pin;

    if (!pin && !workspace->written) {
        json_object_set_new(workspace->record, remote, json_string(repo_format(&seen).text));
        return json_text_at(workspace->record, remote);
    }
    if (announce && pin)
        plan_notice(
            plan,
            "%s is now %s, but this workspace is pinned to %s, and the pin applies; if you changed it "
            "yourself, run `stint pin`",
            remote, repo_format(&seen).text, pin);
    else if (announce)
        plan_notice(
            plan,
            "%s (%s) is not pinned, since a sandbox could have written it; if it is right, run `stint pin`",
            remote, repo_format(&seen).text);
    return pin;
}

int plan_scope(struct plan *plan, UNUSED struct error *error)
{
    json_t *named = policy_get(plan->policy, "run", "repos");
    const char *origin = pinned(plan, "origin", !named);
    if (origin && !named)
        json_list_add(plan->repos, origin);

    JSON_EACH (text, named) {
        struct repo repo;
        if (repo_parse(json_string_value(text), &repo) == 0 && !repo.host[0])
            stpcpy(repo.host, policy_default_host(plan->policy));
        json_list_add(plan->repos, repo_format(&repo).text);
    }
    plan->loans = loans_for(plan->policy, plan->repos);
    return 0;
}
