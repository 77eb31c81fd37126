#include "providers/github_token.h"

#include "common/clock.h"
#include "common/policy/kind.h"
#include "common/text.h"
#include "providers/github_api.h"
#include "providers/stop.h"

#include <string.h>

static int check_permissions(const json_t *loan, json_t *granted, struct error *error)
{
    if (json_object_size(granted) == 0)
        return fail(error, "does not say what it permits");
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (granted, name, level) {
        int allowed = permission_rank(json_text_at(json_object_get(loan, "permissions"), name));
        int rank = permission_rank(json_string_value(level));
        bool implied = text_equal(name, "metadata") && rank == permission_rank("read");
        if (!implied && (rank == 0 || rank > allowed))
            return fail(error, "is wider than the request, in the permission %.64s", name);
    }
    return 0;
}

static bool is_requested(const json_t *loan, const char *full_name)
{
    const char *repo = json_text_or(loan, "repo", "");
    json_t *listed = json_object_get(loan, "repositories");
    size_t owner_len = strcspn(repo, "/") + 1;
    if (!listed)
        return strcasecmp(full_name, repo) == 0;
    JSON_EACH (name, listed)
        if (strncasecmp(full_name, repo, owner_len) == 0 &&
            strcasecmp(full_name + owner_len, json_string_value(name)) == 0)
            return true;
    return false;
}

/* `listing` is a reply that has "repositories". */
static int check_repositories(const json_t *loan, const json_t *listing, struct error *error)
{
    const json_t *listed = json_object_get(loan, "repositories");
    size_t most = listed ? json_array_size(listed) : 1;
    if (json_is_array(listed) && most == 0)
        return 0;
    json_t *repositories = json_object_get(listing, "repositories");
    if (!text_equal(json_text_or(listing, "repository_selection", "selected"), "selected") ||
        json_array_size(repositories) > most || json_number_at(listing, "total_count") > (int64_t)most)
        return fail(error, "is wider than the request, in its repositories");
    size_t requested = 0;
    JSON_EACH (repository, repositories)
        requested += is_requested(loan, json_text_or(repository, "full_name", ""));
    return requested > 0 && requested == json_array_size(repositories)
               ? 0
               : fail(error, "does not name the requested repository");
}

/* git gives up at its first 401, so a token is lent only once GitHub knows it. */
static int wait_until_accepted(const struct provider *provider, const char *token, struct http_reply *probe,
                               struct error *error)
{
    static const struct github_call call = {.method = "GET", .path = "/installation/repositories?per_page=2"};
    int64_t deadline = clock_elapsed_ms() + GITHUB_SETTLE_MS;
    for (;;) {
        /* GitHub authenticates before it counts a request, or looks for its route. */
        if (github_call_with(provider, &call, token, probe, error) == 0 &&
            (probe->status == 200 || probe->status == 404 || github_rate_limit(probe) >= 0))
            return 0;
        if (clock_elapsed_ms() > deadline || !pause_unless_stopped(GITHUB_SETTLE_STEP_MS))
            return fail(error, "has not been accepted by GitHub itself");
    }
}

int github_token_check(const struct provider *provider, const json_t *loan, const json_t *minted,
                       struct error *error)
{
    bool listed = json_object_get(minted, "repositories") ||
                  text_equal(json_text_at(minted, "repository_selection"), "all");
    AUTO_REPLY struct http_reply probe = {0};
    if (check_permissions(loan, json_object_get(minted, "permissions"), error) < 0 ||
        (listed && check_repositories(loan, minted, error) < 0) ||
        wait_until_accepted(provider, json_text_at(minted, "token"), &probe, error) < 0)
        return -1;
    return listed ? 0 : check_repositories(loan, probe.json, error);
}
