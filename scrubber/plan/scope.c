/* Which repositories a run is for, and so what it may borrow. Nothing that a sandbox wrote decides that. */
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/git/remote.h"
#include "scrubber/plan/plan.h"

#include <errno.h>
#include <string.h>

/* The pinned repository of a remote, pinning it now if it is seen for the first time. NULL if there is none.
 */
static const char *pinned(struct plan *plan, const char *remote, bool announce)
{
    struct workspace *workspace = &plan->workspace;
    struct repo seen;
    bool found = git_remote_repo(plan->git_config, remote, &seen);
    const char *pin = json_text_at(workspace->record, remote);
    if (!found || text_equal(pin, repo_format(&seen).text))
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

/* A fork's upstream can be read, if a grant covers it, as if the run's own grant listed it under also_read.
 */
static void add_upstream(struct plan *plan, const char *upstream)
{
    struct repo repo;
    json_auto_t *alone = json_pack("[s]", upstream);
    json_auto_t *possible = loans_for(plan->policy, alone);
    int index = repo_parse(upstream, &repo) < 0 ? -1 : loans_find(plan->policy, possible, &repo);
    const json_t *loan = index < 0 ? NULL : json_array_get(possible, (size_t)index);
    JSON_EACH (grant, json_text_at(loan, "barred") ? NULL : json_object_get(plan->policy, "grants"))
        if (text_equal(json_text_at(grant, "provider"), json_text_at(loan, "provider")))
            json_list_add(json_list_made(grant, "also_read"), upstream);
}

int plan_scope(struct plan *plan, struct error *error)
{
    plan->git_config = git_workspace_config(&plan->workspace, error);
    /* The host's git still acts on it, so the hooks that it names would go unguarded. */
    if (!plan->git_config && errno == EFBIG)
        return -1;
    if (!plan->git_config)
        plan_notice(plan, "%s", error->text);

    json_t *named = policy_get(plan->policy, "run", "repos");
    const char *origin = pinned(plan, "origin", !named);
    if (origin && !named)
        json_list_add(plan->repos, origin);

    const char *upstream = pinned(plan, "upstream", !named);
    if (upstream && !named)
        add_upstream(plan, upstream);

    JSON_EACH (text, named) {
        struct repo repo;
        if (policy_parse_repo(plan->policy, json_string_value(text), &repo) == 0)
            json_list_add(plan->repos, repo_format(&repo).text);
    }
    plan->loans = loans_for(plan->policy, plan->repos);
    plan_limit_loans(plan);
    return 0;
}
