#include "common/policy/caller_loans.h"

#include "common/policy/claim_repo.h"
#include "common/policy/kind.h"
#include "common/policy/lending.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/policy/who.h"
#include "common/text.h"

const struct field caller_grant_fields[] = {
    {.name = "who", &type_who},
    {.name = "octo_sts", &type_flag},
    {0},
};

static int check_local_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    JSON_EACH (entry, json_object_get(grant, "repos"))
        if (!json_is_string(entry))
            return schema_reject(reader, node, "repos", "names a claim, which only a caller has; add who");
    if (json_object_get(grant, "octo_sts"))
        return schema_reject(reader, node, "octo_sts", "is for the service's callers; add who");
    return 0;
}

int caller_grant_finish(struct reader *reader, const struct node *node, json_t *grant)
{
    const char *type = json_text_at(provider_named(reader, json_text_at(grant, "provider")), "type");
    if (!json_object_get(grant, "who"))
        return check_local_grant(reader, node, grant);
    if (json_array_size(json_object_get(grant, "who")) == 0)
        return schema_reject(reader, node, "who",
                             "is empty; write {issuer, subject, claims}, or a list of those");
    if (!provider_kind_named(type)->served)
        return schema_reject(reader, node, "who",
                             "cannot be served, since this provider mints nothing of its own; remove it");
    if (json_flag_at(grant, "octo_sts") && !text_equal(type, "github-app"))
        return schema_reject(reader, node, "octo_sts", "needs a provider of the type github-app; remove it");
    return 0;
}

static bool is_considered(const json_t *grant, const struct loan_query *query)
{
    return json_object_get(grant, "who") && json_flag_at(grant, "octo_sts") == query->octo_sts &&
           (!query->provider || text_equal(query->provider, json_text_at(grant, "provider")));
}

static bool is_for_caller(const json_t *grant, const struct loan_query *query)
{
    return is_considered(grant, query) && who_matches(json_object_get(grant, "who"), query->claims, NULL);
}

/* The grant as one for a run, with its claims filled in. */
static json_t *made_plain(const json_t *policy, json_t *grant, const json_t *claims)
{
    const char *forge = provider_forge_host(policy_get(policy, "providers", json_text_at(grant, "provider")));
    json_t *patterns = json_array();
    JSON_EACH (entry, json_object_get(grant, "repos"))
        claim_repo_expand(entry, claims, forge ? forge : policy_default_host(policy), patterns);
    json_t *plain = json_copy(grant);
    json_object_del(plain, "who");
    json_object_set_new(plain, "repos", patterns);
    return plain;
}

static json_t *loans_from(const json_t *policy, json_t *grants, const struct repo *repo)
{
    json_auto_t *view = lending_view(policy);
    json_object_set(view, "grants", grants);
    json_auto_t *repos = repo->path[0] ? json_pack("[s]", repo_format(repo).text) : json_array();
    return loans_for(view, repos);
}

static void note_miss(const json_t *policy, json_t *grant, const struct loan_query *query)
{
    json_auto_t *alone = json_pack("[o]", made_plain(policy, grant, query->claims));
    json_auto_t *loans = loans_from(policy, alone, query->repo);
    AUTO_BUF struct buf why = BUF(512);
    bool covers = json_array_size(loans) > 0;
    bool fits = who_matches(json_object_get(grant, "who"), query->claims, &why);
    if (fits && covers)
        return;
    json_array_append_new(query->misses,
                          json_pack("{sO so sb}", "rule", json_object_get(grant, "rule"), "why",
                                    json_printable(fits ? "who matches, but repos does not" : buf_text(&why)),
                                    "near", fits || covers));
}

json_t *caller_loans(const json_t *policy, const struct loan_query *query)
{
    json_auto_t *view = lending_view(policy);
    json_auto_t *grants = json_array();
    JSON_EACH (grant, json_object_get(policy, "grants")) {
        if (is_for_caller(grant, query))
            json_array_append_new(grants, made_plain(view, grant, query->claims));
        if (query->misses && is_considered(grant, query))
            note_miss(view, grant, query);
    }
    return loans_from(view, grants, query->repo);
}

json_t *caller_read_loan(const json_t *policy, const struct loan_query *query)
{
    json_auto_t *view = lending_view(policy);
    json_auto_t *grants = json_array();
    JSON_EACH (grant, json_object_get(policy, "grants")) {
        if (!json_object_get(grant, "also_read") || !is_for_caller(grant, query))
            continue;
        json_auto_t *plain = made_plain(view, grant, query->claims);
        /* A grant that gives this caller no repository of its own gives nothing to go with one. */
        if (json_array_size(json_object_get(plain, "repos")) == 0)
            continue;
        json_object_update_new(plain, json_pack("{sO s{ss}}", "repos", json_object_get(grant, "also_read"),
                                                "permissions", "contents", "read"));
        json_object_del(plain, "also_read");
        json_array_append(grants, plain);
    }
    json_auto_t *loans = loans_from(view, grants, query->repo);
    return json_incref(json_array_get(loans, 0));
}
