#include "providers/github_person.h"

#include "common/policy/kind.h"
#include "common/text.h"
#include "providers/github_api.h"

#include <string.h>

#define LOGIN_MAX 64

/* GitHub reports maintain as write, triage as read, and a custom role as the one that it extends. */
static const char *const roles[] = {"none", "read", "write", "admin", NULL};

/*
 * Each permission under the least role that GitHub lets do all of it. One that is in no list is the
 * organisation's, or unknown, and no role implies it.
 */
static const char *const for_readers[] = {
    "actions",      "attestations", "checks",   "contents",      "deployments", "discussions", "issues",
    "merge_queues", "metadata",     "packages", "pull_requests", "single_file", "statuses",    NULL};
static const char *const for_writers[] = {"security_events", "vulnerability_alerts", "workflows", NULL};
static const char *const for_admins[] = {
    /* A writer has a part of these: not an environment's secrets and variables, or the list of alerts. */
    "actions_variables", "secret_scanning_alerts", "secrets",
    /* Settings, and what GitHub's table of roles does not name. */
    "administration", "artifact_metadata", "code_quality", "codespaces", "dependabot_secrets", "environments",
    "pages", "repository_advisories", "repository_custom_properties", "repository_hooks",
    "repository_projects", NULL};

static int least_rank(const char *permission)
{
    if (text_in(permission, for_readers))
        return permission_rank("read");
    if (text_in(permission, for_writers))
        return permission_rank("write");
    return permission_rank("admin") + !text_in(permission, for_admins);
}

json_t *github_person_cap(json_t *permissions, const char *role)
{
    json_t *capped = json_object();
    int rank = permission_rank(role);
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (permissions, name, level) {
        const char *asked = json_string_value(level);
        if (rank >= least_rank(name))
            json_object_set_new(capped, name, json_string(permission_rank(asked) > rank ? role : asked));
    }
    return capped;
}

int github_person_check(const struct provider *provider, const json_t *loan, struct credential *credential,
                        struct error *error)
{
    const char *login = json_text_or(loan, "person", "");
    const char *repo = json_text_or(loan, "repo", "");
    if (!text_made_of(login, TEXT_ALNUM "-_") || strlen(login) > LOGIN_MAX)
        return fail(error, "the caller's claim holds no GitHub login; correct it at the issuer");
    if (json_object_get(loan, "repositories"))
        return fail(error, "a person's token covers one repository");

    AUTO_FREE char *path = xasprintf("/repos/%s/collaborators/%s/permission", repo, login);
    AUTO_REPLY struct http_reply reply = {0};
    if (github_call_with(provider, &(struct github_call){.method = "GET", .path = path},
                         credential->secret.data, &reply, error) < 0)
        return -1;
    if (github_rate_limit(&reply) >= 0)
        json_object_set_new(credential->details, "retry_after", json_integer(github_rate_limit(&reply)));
    const char *role = reply.status == 404 ? "none" : json_text_or(reply.json, "permission", "");
    if ((reply.status != 200 && reply.status != 404) || !text_in(role, roles))
        return github_refusal(
            &reply, "the person's own permission is unknown, so nothing was lent; try again", error);

    json_object_set_new(credential->details, "role", json_string(role));
    json_auto_t *capped = github_person_cap(json_object_get(loan, "permissions"), role);
    return json_equal(capped, json_object_get(loan, "permissions"))
               ? 0
               : fail(error, "%s's own permission on %s is %s", login, repo, role);
}
