#include "common/policy/loans.h"

#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/text.h"

#include <string.h>

#define OVERLAP_MOST_S 300

const char *provider_forge_host(const json_t *settings)
{
    bool forge = provider_kind_of(settings)->forge || json_object_get(settings, "forge");
    return forge ? json_text_at(settings, "host") : NULL;
}

static const char *forge_host(const json_t *policy, const char *provider)
{
    return provider_forge_host(policy_get(policy, "providers", provider));
}

const char *policy_default_host(const json_t *policy)
{
    const char *only = json_text_at(policy, "default_host");
    if (only)
        return only;
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(policy, "providers"), name, settings) {
        const char *host = forge_host(policy, name);
        if (host && only && !text_equal(host, only))
            return REPO_DEFAULT_HOST;
        only = host ? host : only;
    }
    return only ? only : REPO_DEFAULT_HOST;
}

int policy_parse_repo(const json_t *policy, const char *text, struct repo *repo)
{
    if (repo_parse(text, repo) < 0)
        return -1;
    if (!repo->host[0])
        stpcpy(repo->host, policy_default_host(policy));
    return 0;
}

json_t *lending_view(const json_t *policy)
{
    return json_pack("{sO* ss}", "providers", json_object_get(policy, "providers"), "default_host",
                     policy_default_host(policy));
}

/* `repo` has an empty host and path for a run that has no repository. */
static bool grant_covers(const json_t *policy, const json_t *grant, const struct repo *repo)
{
    const char *forge = forge_host(policy, json_text_at(grant, "provider"));
    if (forge && !text_equal(forge, repo->host))
        return false;
    JSON_EACH (text, json_object_get(grant, "repos")) {
        struct repo pattern;
        if (text_equal(json_string_value(text), "*/*"))
            return true;
        if (repo_pattern_parse(json_string_value(text), &pattern) < 0 || !repo_path_matches(&pattern, repo))
            continue;
        /* Anyone can own acme/api on some other forge, so a name always has a host. */
        if (pattern.host[0] ? text_equal(pattern.host, repo->host)
                            : forge || text_equal(policy_default_host(policy), repo->host))
            return true;
    }
    return false;
}

int loans_find(const json_t *policy, const json_t *loans, const struct repo *repo)
{
    for (size_t i = 0; i < json_array_size(loans); i++) {
        const json_t *loan = json_array_get(loans, i);
        if (text_equal(forge_host(policy, json_text_at(loan, "provider")), repo->host) &&
            text_equal(json_text_at(loan, "repo"), repo->path))
            return (int)i;
    }
    return -1;
}

static bool is_served(const json_t *policy, json_t *loans, const char *provider, const struct repo *repo)
{
    if (forge_host(policy, provider))
        return loans_find(policy, loans, repo) >= 0;
    JSON_EACH (loan, loans)
        if (text_equal(json_text_at(loan, "provider"), provider))
            return true;
    return false;
}

static json_t *add_loan(json_t *loans, const json_t *grant, const struct repo *repo)
{
    json_t *loan = json_deep_copy(grant);
    json_object_del(loan, "repos");
    json_object_del(loan, "also_read");
    json_object_set_new(loan, "host", json_string(repo->host));
    json_object_set_new(loan, "repo", json_string(repo->path));
    json_array_append_new(loans, loan);
    return loan;
}

static void add_read_only(const json_t *policy, json_t *loans, const json_t *grant)
{
    const char *host = forge_host(policy, json_text_at(grant, "provider"));
    JSON_EACH (text, json_object_get(grant, "also_read")) {
        struct repo repo;
        if (!host || repo_parse(json_string_value(text), &repo) < 0 ||
            (repo.host[0] && !text_equal(repo.host, host)))
            continue;
        stpcpy(repo.host, host);
        if (loans_find(policy, loans, &repo) < 0)
            json_object_set_new(add_loan(loans, grant, &repo), "permissions",
                                json_pack("{ss}", "contents", "read"));
    }
}

json_t *loans_for(const json_t *policy, const json_t *repos)
{
    json_t *loans = json_array();
    json_auto_t *applied = json_array();
    json_auto_t *view = lending_view(policy);
    for (size_t i = 0; i == 0 || i < json_array_size(repos); i++) {
        struct repo repo = {{0}, {0}};
        const char *text = json_string_value(json_array_get(repos, i));
        if (text && repo_parse(text, &repo) < 0)
            continue;
        JSON_EACH (grant, json_object_get(policy, "grants")) {
            if (json_object_get(grant, "who") ||
                is_served(policy, loans, json_text_at(grant, "provider"), &repo) ||
                !grant_covers(view, grant, &repo))
                continue;
            add_loan(loans, grant, &repo);
            json_array_append(applied, grant);
        }
    }
    /* Last, so that a repository of the run keeps its own, wider loan. */
    JSON_EACH (grant, applied)
        add_read_only(policy, loans, grant);
    return loans;
}

bool loan_permits(const json_t *loan, const char *permission, const char *level)
{
    return permission_rank(json_text_at(json_object_get(loan, "permissions"), permission)) >=
           permission_rank(level);
}

static json_t *lowered_to_read(json_t *permissions)
{
    static const char *const write_only[] = {"profile", "workflows", NULL};
    json_t *lowered = json_object();
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (permissions, name, level)
        if (!text_in(name, write_only))
            json_object_set_new(lowered, name, json_string("read"));
    if (json_object_size(lowered) == 0)
        json_object_set_new(lowered, "metadata", json_string("read"));
    return lowered;
}

bool loan_writes(const json_t *loan)
{
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (json_object_get(loan, "permissions"), name, level)
        if (loan_permits(loan, name, "write"))
            return true;
    return false;
}

void loans_add_readers(json_t *loans)
{
    for (size_t i = 0, count = json_array_size(loans); i < count; i++) {
        json_t *loan = json_array_get(loans, i);
        json_t *permissions = json_object_get(loan, "permissions");
        json_auto_t *lowered = lowered_to_read(permissions);
        if (!permissions || json_equal(lowered, permissions) || json_flag_at(loan, "wide") ||
            !text_equal(json_text_at(loan, "deliver"), "proxy"))
            continue;
        json_t *twin = json_deep_copy(loan);
        json_object_set(twin, "permissions", lowered);
        json_object_del(twin, "stand_in");
        json_object_set_new(loan, "reader", json_integer((json_int_t)json_array_size(loans)));
        json_array_append_new(loans, twin);
    }
}

int64_t loan_overlap(int64_t ttl)
{
    return ttl < OVERLAP_MOST_S ? ttl : OVERLAP_MOST_S;
}

char *loan_describe(const json_t *policy, const json_t *loan)
{
    const json_t *settings = policy_get(policy, "providers", json_text_at(loan, "provider"));
    return provider_kind_of(settings)->describe(settings, loan);
}
