#include "broker/service/octo/cap.h"

#include "common/policy/caller_loans.h"
#include "common/policy/lower.h"
#include "common/policy/policy.h"
#include "common/policy/who.h"
#include "common/text.h"

#include <string.h>

#define TOKEN_LIFE_S 3600

static bool has_caps(const json_t *policy)
{
    JSON_EACH (grant, json_object_get(policy, "grants"))
        if (json_flag_at(grant, "octo_sts"))
            return true;
    return false;
}

static json_t *cap_for(const json_t *policy, const json_t *claims, const char *provider, const char *path)
{
    struct repo repo;
    const char *host = json_text_at(policy_get(policy, "providers", provider), "host");
    if (repo_from_parts(host, path, &repo) < 0 || !text_equal(repo.path, path))
        return NULL;
    json_auto_t *loans = caller_loans(
        policy,
        &(struct loan_query){.claims = claims, .repo = &repo, .provider = provider, .octo_sts = true});
    return json_incref(json_array_get(loans, 0));
}

static const char *first_app(const json_t *policy)
{
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(policy, "providers"), name, settings)
        if (text_equal(json_text_at(settings, "type"), "github-app"))
            return name;
    return NULL;
}

const char *cap_provider(const json_t *policy, const json_t *claims, const char *path, bool of_organisation)
{
    const char *callers_first = NULL;
    JSON_EACH (grant, json_object_get(policy, "grants")) {
        if (!json_flag_at(grant, "octo_sts") || !who_matches(json_object_get(grant, "who"), claims, NULL))
            continue;
        json_auto_t *cap = cap_for(policy, claims, json_text_at(grant, "provider"), path);
        if (cap)
            return json_text_at(grant, "provider");
        callers_first = callers_first ? callers_first : json_text_at(grant, "provider");
    }
    /* An organisation's policy gives other repositories than the one that it is kept in. */
    return !has_caps(policy) ? first_app(policy) : of_organisation ? callers_first : NULL;
}

/* Only a pattern whose name is a lone star has all of an owner's repositories. */
static json_t *cap_for_all(const json_t *policy, const json_t *claims, const char *provider, const char *path)
{
    json_auto_t *grants = json_array();
    JSON_EACH (grant, json_object_get(policy, "grants")) {
        json_t *whole = json_copy(grant);
        json_t *patterns = json_array();
        JSON_EACH (pattern, json_object_get(grant, "repos"))
            if (json_is_string(pattern) && text_ends_with(json_string_value(pattern), "/*"))
                json_array_append(patterns, pattern);
        json_object_set_new(whole, "repos", patterns);
        json_array_append_new(grants, whole);
    }
    json_auto_t *view =
        json_pack("{sO sO}", "providers", json_object_get(policy, "providers"), "grants", grants);
    return cap_for(view, claims, provider, path);
}

/* Takes over `cap`. */
static int lower_to(json_t *loan, json_t *cap, const char *what, struct error *error)
{
    json_auto_t *owned = cap;
    if (!cap)
        return fail(error, "no grant with octo_sts gives this caller %s", what);
    json_t *most = json_object_get(cap, "permissions");
    json_t *asked = json_object_get(loan, "permissions");
    json_t *lowered = permissions_lower(json_object_size(asked) > 0 ? asked : most, most);
    json_object_update_new(
        loan, json_pack("{so sO}", "permissions", lowered, "rule", json_object_get(cap, "rule")));
    if (json_number_at(cap, "ttl") < json_number_at(loan, "ttl"))
        json_object_set(loan, "ttl", json_object_get(cap, "ttl"));
    return json_object_size(lowered) > 0
               ? 0
               : fail(error, "%s allows none of the trust policy's permissions", json_text_at(cap, "rule"));
}

int cap_apply(const json_t *policy, const json_t *claims, json_t *loan, struct error *error)
{
    const char *provider = json_text_at(loan, "provider");
    const char *repo = json_text_at(loan, "repo");
    json_t *names = json_object_get(loan, "repositories");
    json_object_update_new(
        loan, json_pack("{si ss ss}", "ttl", TOKEN_LIFE_S, "deliver", "token", "rule", "service.octo_sts"));
    if (!has_caps(policy))
        return json_object_size(json_object_get(loan, "permissions")) > 0
                   ? 0
                   : fail(error, "the trust policy names no permissions, which GitHub reads as all of them; "
                                 "name some");
    if (!names)
        return lower_to(loan, cap_for(policy, claims, provider, repo), repo, error);
    if (json_array_size(names) == 0)
        return lower_to(loan, cap_for_all(policy, claims, provider, repo), "all of the owner's repositories",
                        error);
    JSON_EACH (name, names) {
        AUTO_FREE char *path = xasprintf("%.*s/%s", (int)strcspn(repo, "/"), repo, json_string_value(name));
        if (lower_to(loan, cap_for(policy, claims, provider, path), path, error) < 0)
            return -1;
    }
    return 0;
}
