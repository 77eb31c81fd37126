#include "broker/service/decide.h"

#include "broker/service/tally.h"
#include "common/clock.h"
#include "common/policy/caller_loans.h"
#include "common/policy/loans.h"
#include "common/policy/lower.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "providers/encode.h"

#define DECISIONS_KEPT 4
#define MISSES_RECORDED 16
#define MISSES_TIME_DIVISOR 10
#define MISSES_CREDIT_MS (10 * MS_PER_S)
#define CLAIMS_RECORDED_MAX (4 * KIB)
#define AWS_TTL_LEAST 900

static const char *provider_type(const json_t *policy, const json_t *loan)
{
    return json_text_at(policy_get(policy, "providers", json_text_at(loan, "provider")), "type");
}

static int narrow_permissions(json_t *loan, const char *type, const struct wish *wish, struct error *error)
{
    json_auto_t *most = json_copy(json_object_get(loan, "permissions"));
    if (!most)
        return fail(error, "the request has a scope, and only a forge's grants have permissions");
    /* Every token of GitHub's has this. */
    if (text_equal(type, "github-app"))
        json_object_update_missing_new(most, json_pack("{ss}", "metadata", "read"));
    json_auto_t *kept = permissions_lower(wish->permissions, most);
    if (json_object_size(kept) == 0 || (!wish->trim && !json_equal(kept, wish->permissions)))
        return fail(error, "the request's scope is above the grant");
    return json_object_set(loan, "permissions", kept);
}

static int check_variant(const json_t *loan, const char *type, const char *variant, struct error *error)
{
    if (variant && !json_list_has(json_object_get(loan, "variants"), variant))
        return fail(error, "the grant does not list the variant %.255s", variant);
    if (!variant && text_equal(type, "azure"))
        return fail(error, "the request names none of the grant's resources in variant");
    return 0;
}

static json_t *narrowed(const struct request *request, json_t *granted, const struct wish *wish,
                        struct error *error)
{
    const char *type = provider_type(request->policy, granted);
    if (text_equal(type, "github-app") && text_equal(json_text_at(request->caller->requester, "login"), "")) {
        error_set(error, "the token lacks the claim that the issuer's github_login_claim names");
        return NULL;
    }
    json_auto_t *loan = json_copy(granted);
    if (check_variant(loan, type, wish->variant, error) < 0 ||
        (wish->permissions && narrow_permissions(loan, type, wish, error) < 0))
        return NULL;
    int64_t ttl = text_equal(type, "aws") && wish->ttl < AWS_TTL_LEAST ? AWS_TTL_LEAST : wish->ttl;
    if (wish->ttl > 0 && ttl < json_number_at(loan, "ttl"))
        json_object_set_new(loan, "ttl", json_integer(ttl));
    return TAKE(loan);
}

static json_t *first_granted(const json_t *policy, const struct loan_query *query)
{
    json_auto_t *loans = caller_loans(policy, query);
    int index = query->provider ? 0 : loans_find(policy, loans, query->repo);
    return index < 0 ? NULL : json_incref(json_array_get(loans, (size_t)index));
}

/* Takes over `granted`, which may be NULL. */
static json_t *decision_on(const struct request *request, json_t *granted, const struct wish *wish,
                           struct error *error)
{
    return json_pack("{so* so*}", "granted", granted, "loan",
                     granted ? narrowed(request, granted, wish, error) : NULL);
}

/* The first grant that matches applies. An `also_read` serves only what that one does not. */
static json_t *choose(const struct request *request, const struct wish *wish, const struct loan_query *query,
                      struct error *error)
{
    error_set(error, "no grant applies");
    json_auto_t *first = decision_on(request, first_granted(request->policy, query), wish, error);
    if (json_object_get(first, "loan"))
        return TAKE(first);
    bool applies = json_object_get(first, "granted");
    struct error lesser;
    json_auto_t *second =
        decision_on(request, caller_read_loan(request->policy, query), wish, applies ? &lesser : error);
    return json_object_get(second, "loan") || !applies ? TAKE(second) : TAKE(first);
}

/* The grants that came closest go first, since a record has room for only some. */
static json_t *nearest_misses(const json_t *policy, struct loan_query query)
{
    json_auto_t *misses = query.misses = json_array();
    json_decref(caller_loans(policy, &query));
    json_t *nearest = json_array();
    for (int pass = 0; pass < 2; pass++)
        JSON_EACH (miss, misses)
            if (json_flag_at(miss, "near") == (pass == 0) && json_array_size(nearest) < MISSES_RECORDED)
                json_array_append(nearest, miss);
    return nearest;
}

/* With thousands of grants this takes a while, and a stranger can ask for it. It gets a share of the time. */
static json_t *misses_if_affordable(const json_t *policy, const struct loan_query *query)
{
    static int64_t paid_off_ms;
    int64_t began = clock_elapsed_ms();
    if (paid_off_ms > began + MISSES_CREDIT_MS)
        return NULL;
    json_t *misses = nearest_misses(policy, *query);
    paid_off_ms =
        (paid_off_ms > began ? paid_off_ms : began) + (clock_elapsed_ms() - began) * MISSES_TIME_DIVISOR;
    return misses;
}

static json_t *claims_for_record(const struct caller *caller)
{
    json_auto_t *claims = caller_lasting_claims(caller);
    AUTO_BUF struct buf text = BUF(CLAIMS_RECORDED_MAX);
    compact_json_add(&text, claims);
    return text.full ? NULL : TAKE(claims);
}

static int deny(struct request *request, const struct wish *wish, const struct loan_query *query,
                const char *reason)
{
    const json_t *granted = json_object_get(request->decision, "granted");
    AUTO_FREE char *provider = wish->provider ? xstrndup(wish->provider, 64) : NULL;
    request_record_refusal(
        request, json_pack("{ss so ss ss so* sO* sO* so* so*}", "what", "grant", "reason",
                           json_printable(reason), "forge", wish->repo.host, "repo", wish->repo.path,
                           "provider", provider ? json_printable(provider) : NULL, "permissions",
                           wish->permissions, "rule", json_object_get(granted, "rule"), "misses",
                           granted ? NULL : misses_if_affordable(request->policy, query), "claims",
                           claims_for_record(request->caller)));
    request_rebuff(request, REBUFF_TARGET);
    return -1;
}

static int decide_anew(struct request *request)
{
    CLEANUP(wish_clear) struct wish wish = {0};
    struct error error;
    if (tally_is_spent(request)) {
        request_refuse(request, REBUFF_LIMITED, TALLY_REASON);
        return -1;
    }
    if (wish_read(request, &wish, &error) < 0) {
        request_refuse(request, REBUFF_MALFORMED, "%s", error.text);
        return -1;
    }
    struct loan_query query = {
        .claims = request->caller->claims, .repo = &wish.repo, .provider = wish.provider};
    request->decision = choose(request, &wish, &query, &error);
    return json_object_get(request->decision, "loan") ? 0 : deny(request, &wish, &query, error.text);
}

/* A decision follows from the policy, the claims and the wish, and a caller stands for the first two. */
int decide_exchange(struct request *request)
{
    json_t *decisions = request->caller->decisions;
    AUTO_BUF struct buf key = BUF(KIB);
    wish_add_key(request, &key);
    request->decision = key.full ? NULL : json_incref(json_object_get(decisions, key.data));
    if (request->decision)
        return 0;
    if (decide_anew(request) < 0)
        return -1;
    if (json_object_size(decisions) == DECISIONS_KEPT)
        json_object_clear(decisions);
    if (!key.full)
        json_object_set(decisions, key.data, request->decision);
    return 0;
}
