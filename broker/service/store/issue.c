/* Sees a mint through: the issuer's answer, the lease's row and its `issue` record, in one transaction. */
#include "broker/service/store/bars.h"
#include "broker/service/store/begun.h"
#include "broker/service/store/quota.h"
#include "broker/service/store/reaper.h"
#include "providers/github_person.h"

/* For one request: on another App after a rate limit, or with less after a person's cap. */
#define MINTS_MOST 4

/* Takes over `value`. The caller's loan is left alone. */
static void change_loan(struct errand *errand, const char *key, json_t *value)
{
    json_t *loan = json_copy(errand->loan);
    json_object_set_new(loan, key, value);
    json_decref(errand->loan);
    errand->loan = loan;
}

/* Even a token that is not lent is stored, so that some replica revokes it. */
static void keep_unlent(struct errand *errand)
{
    struct shared *shared = errand->store->shared;
    if (!errand->row)
        return;
    shared_put(shared, TABLE_LEASES, held_hash(errand->row), held_ended(errand->row, "never lent", 0));
    store_tick_soon(errand->store);
}

static void decide_failure(struct errand *errand)
{
    int64_t wait_s = json_number_at(errand->said, "retry_after");
    const char *role = json_text_at(errand->said, "role");
    json_auto_t *capped = role ? github_person_cap(json_object_get(errand->loan, "permissions"), role) : NULL;
    errand->issuer_status = json_number_at(errand->said, "issuer_status");
    if (wait_s > 0)
        limit_rest(errand->store->shared, errand->provider, wait_s);
    if (json_object_size(capped) > 0)
        change_loan(errand, "permissions", json_incref(capped));

    if ((wait_s > 0 || json_object_size(capped) > 0) && errand->mints < MINTS_MOST)
        errand_plan_mint(errand);
    else if (wait_s > 0)
        errand_refuse(errand, STORE_LIMITED, wait_s);
    else
        errand_refuse(errand, role ? STORE_DENIED : STORE_FAILED, 0);
}

static void issue(struct errand *errand)
{
    struct shared *shared = errand->store->shared;
    const char *hash = errand->lease->digest.hex;
    shared_put(shared, TABLE_LEASES, hash, json_incref(errand->row));
    if (!errand->fresh)
        shared_put(shared, TABLE_HELD, errand->slot.hex,
                   json_pack("{ss sO}", "token", hash, "until", json_object_get(errand->row, "lend_until")));
    errand_record(errand, "issue",
                  lease_issue_fields(errand->lease, json_object_get(errand->about, "requester")));
    shared_insist(shared);
    errand->outcome = STORE_OK;
}

/* Some issuers answer equal requests with one token. It must not go to a second holder, or be revoked for
 * one. */
static bool is_anothers(struct errand *errand)
{
    json_t *row =
        errand->lease ? shared_get(errand->store->shared, TABLE_LEASES, errand->lease->digest.hex) : NULL;
    if (!row)
        return false;
    json_decref(TAKE(errand->row));
    error_set(&errand->reason, "the issuer gave a token that is lent already, and callers never share one");
    return true;
}

static void decide(struct step *step)
{
    struct errand *errand = (struct errand *)step;
    struct shared *shared = errand->store->shared;
    if (!errand->fresh)
        shared_put(shared, TABLE_MINTING, errand->slot.hex, NULL);
    begun_remove(errand);
    if (is_anothers(errand)) {
        errand_refuse(errand, STORE_FAILED, 0);
    } else if (bars_check(shared, errand->about, &errand->reason) < 0) {
        keep_unlent(errand);
        errand_refuse(errand, STORE_DENIED, 0);
    } else if (errand->failed) {
        keep_unlent(errand);
        decide_failure(errand);
    } else {
        issue(errand);
    }
}

static void on_decided(struct step *step, const char *failure)
{
    struct errand *errand = (struct errand *)step;
    if (failure && errand->row)
        reaper_take_orphan(errand->store->reaper, errand->row);
    if (errand->lease)
        lease_free(TAKE(errand->lease));
    json_decref(TAKE(errand->said));
    errand_go_on(step, failure);
}

static void on_minted(void *data, const struct mint_outcome *outcome)
{
    struct errand *errand = data;
    struct store *store = errand->store;
    store->minting--;
    errand->lease = outcome->lease;
    errand->said = json_deep_copy(outcome->details);
    errand->failed = outcome->failure;
    errand->lost = outcome->lost;
    if (outcome->failure)
        errand->reason = *outcome->failure;
    if (errand->lease) {
        json_object_set(errand->about, "role", json_object_get(errand->said, "role"));
        errand->row = held_row(store, errand->lease, errand->slot.hex, errand->about);
        errand->inner = json_incref(held_open(store, errand->row, &errand->reason));
        /* The errand holds it for as long as it is needed. Most tokens are never lent again. */
        json_object_del(store->opened, errand->lease->digest.hex);
        errand->failed = errand->failed || !errand->inner;
    }
    errand->step = (struct step){.decide = decide, .done = on_decided};
    shared_submit(store->shared, &errand->step);
}

void errand_mint(struct errand *errand)
{
    const json_t *caller = json_object_get(errand->about, "requester");
    json_t *login = json_object_get(caller, "login");
    if (login && errand->provider->ops == &github_app_ops)
        change_loan(errand, "person", json_incref(login));
    json_decref(TAKE(errand->row));
    json_decref(TAKE(errand->inner));
    errand->mints++;
    errand->sequel = SEQUEL_ANSWER;

    struct mint_request request = {.loan = errand->loan,
                                   .run = json_text_at(errand->about, "request"),
                                   .user = json_text_or(caller, "user", json_text_at(caller, "subject")),
                                   .variant = errand->variant};
    struct error error;
    if (lease_mint(errand->store->base, errand->provider, &request, on_minted, errand, &error) < 0)
        on_minted(errand, &(struct mint_outcome){.failure = &error});
}
