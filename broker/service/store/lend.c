/* Decides a request for a loan: bars, limits, the lease that is held, approval, and only then a mint. */
#include "broker/service/store/approvals.h"
#include "broker/service/store/bars.h"
#include "broker/service/store/begun.h"
#include "broker/service/store/quota.h"
#include "common/clock.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MINTS_AT_ONCE 256
/* A caller who has minted no more than this in the current period may use what is kept back of an App's
 * limit. */
#define MODEST_MINTS 2
/* After this long, a mint is taken to have died with its replica. */
#define MINT_PATIENCE_MS (10 * MS_PER_S)
#define MINT_POLL_US 50000
#define APPROVAL_POLL_S 2

static void errand_free(struct errand *errand)
{
    json_object_del(errand->store->begun, errand->begun);
    json_decref(errand->about);
    json_decref(errand->details);
    json_decref(errand->loan);
    json_decref(errand->row);
    json_decref(errand->inner);
    store_setup_free(errand->setup);
    free(errand->variant);
    free(errand);
}

void errand_record(struct errand *errand, const char *event, json_t *fields)
{
    json_object_update_missing(fields, errand->about);
    json_object_update_missing(fields, errand->details);
    shared_record(errand->store->shared, event, fields);
}

static void conclude(struct errand *errand, enum store_outcome outcome, int64_t retry_after_s)
{
    errand->sequel = SEQUEL_ANSWER;
    errand->outcome = outcome;
    errand->retry_after_s = retry_after_s;
}

void errand_refuse(struct errand *errand, enum store_outcome outcome, int64_t retry_after_s)
{
    conclude(errand, outcome, retry_after_s);
    errand_record(errand, "deny",
                  json_pack("{ss sO* so}", "what", "mint", "rule", json_object_get(errand->loan, "rule"),
                            "reason", json_printable(errand->reason.text)));
}

static int over_limit(struct errand *errand, const char *what, int64_t most)
{
    return fail(&errand->reason, "the caller has used its %" PRId64 " %s in %s (service.limits.%s)", most,
                what, duration_format(errand->setup->per_ms / MS_PER_S).text, what);
}

static bool passes_request_limit(struct errand *errand)
{
    if (errand->own || errand->counted)
        return true;
    errand->counted = true;
    struct usage usage = limit_use(errand->store->shared, errand->setup, "requests", errand->caller.hex);
    if (usage.count <= errand->setup->requests)
        return true;
    (void)over_limit(errand, "requests", errand->setup->requests);
    if (usage.count <= errand->setup->requests + EXCESS_RECORDED)
        errand_refuse(errand, STORE_LIMITED, usage.left_s);
    else
        conclude(errand, STORE_LIMITED, usage.left_s);
    return false;
}

static bool passes_mint_limit(struct errand *errand)
{
    struct usage usage = limit_usage(errand->store->shared, "mints", errand->caller.hex);
    if (errand->own || usage.count < errand->setup->mints)
        return true;
    (void)over_limit(errand, "mints", errand->setup->mints);
    errand_refuse(errand, STORE_LIMITED, usage.left_s);
    return false;
}

/* The commonest record, so it is kept short: the errand gives up its own fields, and the `issue` has the
 * rest. */
static void record_lending(struct errand *errand)
{
    const json_t *lease = json_object_get(errand->row, "about");
    json_t *fields = TAKE(errand->about);
    json_object_set_nocheck(fields, "provider", json_object_get(lease, "provider"));
    json_object_set_nocheck(fields, "token_sha256", json_object_get(lease, "token_sha256"));
    json_object_set_nocheck(fields, "peer", json_object_get(errand->details, "peer"));
    shared_record(errand->store->shared, "lend", fields);
}

/* The slot that counts is the sealed one, which nobody without a key can have changed. */
static bool lends_again(struct errand *errand)
{
    struct shared *shared = errand->store->shared;
    const char *hash = json_text_at(shared_get(shared, TABLE_HELD, errand->slot.hex), "token");
    json_t *row = hash ? shared_get(shared, TABLE_LEASES, hash) : NULL;
    if (!row || shared_now(shared) >= json_number_at(row, "lend_until"))
        return false;
    json_t *inner = held_open(errand->store, row, &errand->reason);
    if (!text_equal(json_text_at(inner, "slot"), errand->slot.hex))
        return false;
    errand->row = json_incref(row);
    errand->inner = json_incref(inner);
    record_lending(errand);
    conclude(errand, STORE_OK, 0);
    return true;
}

/* A question counts as a mint, so that nobody can bury the operators in them. */
static void ask_operator(struct errand *errand)
{
    struct shared *shared = errand->store->shared;
    json_t *about = json_copy(errand->about);
    json_object_set(about, "permissions", json_object_get(errand->loan, "permissions"));
    if (approval_ask(shared, errand->slot.hex, about, errand->setup->approve_ms, &errand->reason) < 0) {
        errand_refuse(errand, STORE_LIMITED, errand->setup->approve_ms / MS_PER_S);
        return;
    }
    limit_use(shared, errand->setup, "mints", errand->caller.hex);
    conclude(errand, STORE_PENDING, APPROVAL_POLL_S);
}

static void mint_if_approved(struct errand *errand)
{
    struct shared *shared = errand->store->shared;
    const char *id = NULL;
    enum approval approval = approval_state(shared, errand->slot.hex, &id);
    error_set(&errand->reason, "no operator has approved it");
    if (id)
        json_object_set_new(errand->about, "approval", json_string(id));
    if (approval == APPROVAL_UNASKED && passes_mint_limit(errand))
        ask_operator(errand);
    if (approval == APPROVAL_WAITING)
        conclude(errand, STORE_PENDING, APPROVAL_POLL_S);
    if (approval == APPROVAL_REFUSED)
        errand_refuse(errand, STORE_DENIED, 0);
    if (approval == APPROVAL_GIVEN)
        errand_plan_mint(errand);
    if (approval == APPROVAL_REFUSED || errand->sequel == SEQUEL_MINT)
        approval_use_up(shared, errand->slot.hex);
}

void errand_plan_mint(struct errand *errand)
{
    struct shared *shared = errand->store->shared;
    bool modest =
        errand->own ? errand->modest : limit_usage(shared, "mints", errand->caller.hex).count <= MODEST_MINTS;
    int64_t wait_s = 1;
    bool crowded = errand->store->minting >= MINTS_AT_ONCE - (modest ? 0 : MINTS_AT_ONCE / 4);
    errand->provider =
        crowded ? NULL : limit_pick(shared, errand->setup, errand->source->provider, modest, &wait_s);
    if (!errand->provider) {
        error_set(
            &errand->reason, "%s",
            crowded ? "too many mints are under way"
                    : "every App is at its limit, GitHub's own or service.limits.app_mints; service.apps can "
                      "name more of them");
        errand_refuse(errand, STORE_LIMITED, wait_s);
        return;
    }
    if (!errand->fresh)
        shared_put(shared, TABLE_MINTING, errand->slot.hex,
                   json_pack("{sI}", "until", shared_now(shared) + MINT_PATIENCE_MS));
    begun_add(errand);
    errand->store->minting++;
    errand->sequel = SEQUEL_MINT;
}

static int check_source(struct errand *errand)
{
    if (!errand->source)
        return fail(&errand->reason, "a reload has removed the provider");
    if (errand->source->provider->ops == &static_ops)
        return fail(&errand->reason,
                    "a static secret would be shared among callers, so the service lends none");
    return 0;
}

static void decide(struct step *step)
{
    struct errand *errand = (struct errand *)step;
    struct shared *shared = errand->store->shared;
    if (!passes_request_limit(errand))
        return;
    if (check_source(errand) < 0 || bars_check(shared, errand->about, &errand->reason) < 0) {
        errand_refuse(errand, STORE_DENIED, 0);
        return;
    }
    if (!errand->fresh && lends_again(errand))
        return;
    if (!errand->fresh && shared_get(shared, TABLE_MINTING, errand->slot.hex)) {
        errand->sequel = SEQUEL_WAIT;
    } else if (errand->setup->confirms && !errand->own) {
        mint_if_approved(errand);
    } else if (passes_mint_limit(errand)) {
        errand_plan_mint(errand);
        if (errand->sequel == SEQUEL_MINT && !errand->own)
            limit_use(shared, errand->setup, "mints", errand->caller.hex);
    }
}

static void submit(UNUSED int fd, UNUSED short what, void *data)
{
    struct errand *errand = data;
    errand->sequel = SEQUEL_ANSWER;
    errand->step = (struct step){.decide = decide, .done = errand_go_on};
    shared_submit(errand->store->shared, &errand->step);
}

static void release(const struct errand *errand)
{
    const json_t *about = json_object_get(errand->row, "about");
    json_int_t lead_s = shared_lead_s(errand->store->shared);
    errand->store->counts[errand->mints > 0 ? COUNT_ISSUED : COUNT_LENT_AGAIN]++;
    errand->done(errand->data,
                 &(struct store_answer){
                     .outcome = STORE_OK,
                     .secret = json_text_at(errand->inner, "secret"),
                     .username = json_text_at(errand->inner, "username"),
                     .parts = json_object_get(errand->inner, "parts"),
                     .permissions = json_object_get(about, "permissions"),
                     .role = json_text_at(about, "role"),
                     .expires_at = json_number_at(errand->row, "expires_at") - lead_s,
                     .lent_until = json_number_at(errand->row, "lend_until") / MS_PER_S - lead_s,
                     .revocable = json_flag_at(errand->row, "revocable"),
                 });
}

static void answer(struct errand *errand, const char *failure)
{
    struct store *store = errand->store;
    if (failure) {
        store_answer_unavailable(store, failure, errand->done, errand->data);
    } else if (errand->outcome == STORE_OK) {
        release(errand);
    } else {
        store->counts[COUNT_DENIED] += errand->outcome == STORE_DENIED;
        store->counts[COUNT_LIMITED] += errand->outcome == STORE_LIMITED;
        store->counts[COUNT_FAILED] += errand->outcome == STORE_FAILED;
        errand->done(errand->data, &(struct store_answer){.outcome = errand->outcome,
                                                          .reason = errand->reason.text,
                                                          .retry_after_s = errand->retry_after_s,
                                                          .issuer_status = errand->issuer_status});
    }
    errand_free(errand);
    store_task_done(store);
}

void errand_go_on(struct step *step, const char *failure)
{
    struct errand *errand = (struct errand *)step;
    struct store *store = errand->store;
    if (failure || errand->sequel == SEQUEL_ANSWER) {
        store->minting -= errand->sequel == SEQUEL_MINT;
        answer(errand, failure);
    } else if (errand->sequel == SEQUEL_MINT) {
        errand_mint(errand);
    } else if (event_base_once(store->base, -1, EV_TIMEOUT, submit, errand,
                               &(struct timeval){.tv_usec = MINT_POLL_US}) < 0) {
        answer(errand, "out of memory");
    }
}

/* Tags and lengths keep two different values from ever giving the same bytes. Faster than writing JSON. */
static void add_text(struct buf *out, const char *text)
{
    size_t len = text ? strlen(text) : SIZE_MAX;
    buf_add(out, &len, sizeof(len));
    buf_add(out, text ? text : "", text ? len : 0);
}

static void add_value(struct buf *out, json_t *value)
{
    int64_t head[] = {json_typeof(value), json_integer_value(value),
                      (int64_t)(json_array_size(value) + json_object_size(value))};
    buf_add(out, head, sizeof(head));
    if (json_is_string(value))
        add_text(out, json_string_value(value));
    JSON_EACH (item, value)
        add_value(out, item);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member) {
        add_text(out, key);
        add_value(out, member);
    }
}

/* The loan's "rule" is left out: a grant that a reload has moved to another line is still the same. */
static int find_slot(struct errand *errand, const struct store_request *request)
{
    AUTO_BUF struct buf text = BUF(16 * MIB);
    buf_reserve(&text, KIB);
    add_text(&text, errand->caller.hex);
    add_text(&text, request->instance);
    add_text(&text, request->variant);
    add_text(&text, json_text_at(request->caller, "login"));
    add_text(&text, json_text_at(request->caller, "user"));
    add_text(&text, errand->source ? errand->source->settings.hex : NULL);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (request->loan, key, value)
        if (!text_equal(key, "rule")) {
            add_text(&text, key);
            add_value(&text, value);
        }
    errand->slot = digest_of(text.data, text.len);
    return text.full ? -1 : 0;
}

void store_lend(struct store *store, const struct store_request *request, store_done *done, void *data)
{
    if (!store_admit(store, done, data))
        return;
    const json_t *loan = request->loan;
    struct errand *errand = xcalloc(1, sizeof(*errand));
    errand->store = store;
    errand->setup = store_setup_hold(store->setup);
    errand->outcome = STORE_FAILED;
    errand->done = done;
    errand->data = data;
    errand->about = json_pack("{sO* sO* sO* sO* ss sO}", "provider", json_object_get(loan, "provider"),
                              "forge", json_object_get(loan, "host"), "repo", json_object_get(loan, "repo"),
                              "repositories", json_object_get(loan, "repositories"), "request", request->id,
                              "requester", request->caller);
    errand->details = json_incref(request->details);
    errand->loan = json_incref(request->loan);
    errand->variant = request->variant ? xstrdup(request->variant) : NULL;
    errand->fresh = request->fresh;
    errand->own = request->own;
    errand->modest = request->modest;
    errand->source = store_setup_source(store->setup, json_text_at(loan, "provider"));
    errand->caller =
        caller_key(json_text_at(request->caller, "issuer"), json_text_or(request->caller, "subject", ""));
    if (!errand->about || find_slot(errand, request) < 0)
        answer(errand, "the request is too large, or is not text");
    else
        submit(-1, 0, errand);
}
