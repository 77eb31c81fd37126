#include "broker/service/octo/cap.h"

#include "common/policy/caller_loans.h"
#include "common/policy/claim_repo.h"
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

/* What one grant gives for some repository of the loan's owner; with `all`, only if it does so for each. */
static json_t *cap_for_owner(const json_t *policy, json_t *grant, const json_t *claims, const json_t *loan,
                             bool all)
{
    json_auto_t *patterns = json_array();
    JSON_EACH (entry, json_object_get(grant, "repos"))
        claim_repo_expand(entry, claims, json_text_at(loan, "host"), patterns);
    json_t *owners = json_array();
    JSON_EACH (pattern, patterns) {
        const char *text = json_string_value(pattern);
        const char *name = strrchr(text, '/');
        if (name && (!all || text_equal(name, "/*")))
            json_array_append_new(owners, json_sprintf("%.*s/*", (int)(name - text), text));
    }
    json_t *widened = json_copy(grant);
    json_object_set_new(widened, "repos", owners);
    json_auto_t *view =
        json_pack("{sO s[o]}", "providers", json_object_get(policy, "providers"), "grants", widened);
    return cap_for(view, claims, json_text_at(loan, "provider"), json_text_at(loan, "repo"));
}

/* The token also covers the repositories that earlier grants single out, so each of those binds it too. */
static int lower_for_all(const json_t *policy, const json_t *claims, json_t *loan, struct error *error)
{
    static const char what[] = "all of the owner's repositories";
    JSON_EACH (grant, json_object_get(policy, "grants")) {
        json_t *some =
            json_flag_at(grant, "octo_sts") ? cap_for_owner(policy, grant, claims, loan, false) : NULL;
        if (!some)
            continue;
        if (lower_to(loan, some, what, error) < 0)
            return -1;
        json_auto_t *all = cap_for_owner(policy, grant, claims, loan, true);
        if (all)
            return 0;
    }
    return lower_to(loan, NULL, what, error);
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
        return lower_for_all(policy, claims, loan, error);
    JSON_EACH (name, names) {
        AUTO_FREE char *path = xasprintf("%.*s/%s", (int)strcspn(repo, "/"), repo, json_string_value(name));
        if (lower_to(loan, cap_for(policy, claims, provider, path), path, error) < 0)
            return -1;
    }
    return 0;
}
