#include "broker/lender.h"

#include "broker/worker.h"
#include "common/clock.h"
#include "common/outstanding.h"
#include "common/text.h"
#include "providers/stop.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* An issuer may refuse a token this young by its own delay, which a new token would only repeat. */
#define YOUNG_MS (10 * MS_PER_S)
#define REVOKE_RETRY_MS (15 * MS_PER_S)
/* After this many failed mints in a row, the last failure is repeated for a while, to spare the issuer. */
#define FAILURES_MOST 5
#define FAILURE_REST_MS (10 * MS_PER_S)

struct waiter {
    SLIST_ENTRY(waiter) link;
    borrow_done *done;
    void *data;
};

/* One loan, with its current lease or the mint that is under way. */
struct slot {
    struct lender *lender;
    struct provider *provider;
    struct mint_request request;
    struct lease *current;
    SLIST_HEAD(, waiter) waiters;
    json_t *requester; /* Set during a mint, when the next three belong to its thread. */
    struct credential minted;
    int result;
    struct error error;
    unsigned failures;
    int64_t failed_ms;
};

struct lender {
    struct event_base *base;
    struct ledger *ledger;
    struct slot *slots;
    size_t slot_count;
    LIST_HEAD(, lease) leases;
    int timer; /* Not libevent's own timers, which stand still while the machine sleeps. */
    struct event *timer_event;
    bool closing;
    void (*closed)(void *);
    void *closed_data;
};

static void tend(struct lender *lender);

static void drop(struct lease *lease)
{
    for (size_t i = 0; i < lease->lender->slot_count; i++)
        if (lease->lender->slots[i].current == lease)
            lease->lender->slots[i].current = NULL;
    LIST_REMOVE(lease, link);
    lease_free(lease);
}

static void end_now(struct lease *lease, const char *reason)
{
    lease->lend_until_ms = 0;
    lease->end_ms = 0;
    lease->end_reason = reason;
}

static void revoke_blocking(void *data)
{
    struct lease *lease = data;
    lease->revoke_result =
        lease->provider->ops->revoke(lease->provider, &lease->credential, &lease->revoke_error);
}

static void settle_revocation(struct lease *lease)
{
    struct lender *lender = lease->lender;
    lease->revoking = false;
    lease_record_revoke(lease, lender->ledger);
    if (lease->revoke_result == 0 || lender->closing)
        drop(lease);
    else
        lease->end_ms = clock_elapsed_ms() + REVOKE_RETRY_MS;
}

static void on_revoked(void *data)
{
    struct lender *lender = ((struct lease *)data)->lender;
    settle_revocation(data);
    tend(lender);
}

static void expire(struct lease *lease, int64_t now)
{
    if (!lease->provider->ops->revoke || now >= lease->issuer_end_ms) {
        outstanding_remove(&lease->digest);
        drop(lease);
        return;
    }
    lease->revoking = true;
    lease->revoke_result = -1;
    if (worker_run(lease->lender->base, revoke_blocking, on_revoked, lease, &lease->revoke_error) < 0)
        settle_revocation(lease);
}

static bool is_idle(const struct lender *lender)
{
    for (size_t i = 0; i < lender->slot_count; i++)
        if (lender->slots[i].requester)
            return false;
    return LIST_EMPTY(&lender->leases);
}

/* Ends the leases that are due, and sets the timer for the next. */
static void tend(struct lender *lender)
{
    int64_t now = clock_elapsed_ms();
    for (struct lease *lease = LIST_FIRST(&lender->leases), *next = NULL; lease; lease = next) {
        next = LIST_NEXT(lease, link);
        if (!lease->revoking && lease->end_ms <= now)
            expire(lease, now);
    }

    int64_t due = 0;
    const struct lease *lease = NULL;
    LIST_FOREACH (lease, &lender->leases, link)
        if (!lease->revoking && (due == 0 || lease->end_ms < due))
            due = lease->end_ms;
    struct itimerspec when = {.it_value = {.tv_sec = due / MS_PER_S, .tv_nsec = due % MS_PER_S * 1000000}};
    (void)timerfd_settime(lender->timer, TFD_TIMER_ABSTIME, &when, NULL);

    if (lender->closed && is_idle(lender)) {
        void (*closed)(void *) = lender->closed;
        lender->closed = NULL;
        closed(lender->closed_data);
    }
}

static void on_timer(UNUSED int fd, UNUSED short what, void *lender)
{
    tend(lender);
}

static void mint_blocking(void *data)
{
    struct slot *slot = data;
    slot->result = slot->provider->ops->mint(slot->provider, &slot->request, &slot->minted, &slot->error);
}

/* Whatever the issuer made becomes a lease, so that even a credential that is never lent gets revoked. */
static int admit(struct slot *slot)
{
    struct lender *lender = slot->lender;
    if (slot->minted.secret.len == 0)
        return -1;
    struct lease *lease = lease_new(slot->provider, slot->request.loan, &slot->minted);
    lease->lender = lender;
    lease->variant = slot->request.variant;
    LIST_INSERT_HEAD(&lender->leases, lease, link);

    int r = slot->result;
    if (lease_note(lease, lender->ledger, &slot->error) < 0)
        r = -1;
    if (r == 0 && lender->closing)
        r = fail(&slot->error, "the run ended");
    if (r == 0)
        r = lease_record_issue(lease, lender->ledger, slot->requester, &slot->error);
    if (r == 0)
        slot->current = lease;
    else
        end_now(lease, "never lent");
    return r;
}

static void refuse(const struct slot *slot)
{
    const json_t *loan = slot->request.loan;
    ledger_deny(slot->lender->ledger,
                json_pack("{ss ss sO sO so}", "what", "mint", "provider", slot->provider->name, "repo",
                          json_object_get(loan, "repo"), "rule", json_object_get(loan, "rule"), "reason",
                          json_printable(slot->error.text)));
}

static void on_minted(void *data)
{
    struct slot *slot = data;
    bool lent = admit(slot) == 0;
    credential_clear(&slot->minted);
    json_decref(TAKE(slot->requester));
    slot->failures = lent ? 0 : slot->failures + 1;
    slot->failed_ms = clock_elapsed_ms();
    if (!lent)
        refuse(slot);

    struct waiter *waiter = TAKE(slot->waiters.slh_first);
    const struct lease *lease = lent ? slot->current : NULL;
    struct error error = slot->error; /* A waiter may start the next mint. */
    while (waiter) {
        AUTO_FREE struct waiter *served = waiter;
        waiter = SLIST_NEXT(served, link);
        served->done(served->data, lease, lent ? NULL : error.text);
    }
    tend(slot->lender);
}

void lender_borrow(struct lender *lender, size_t index, json_t *requester, borrow_done *done, void *data)
{
    json_auto_t *owned = requester;
    struct slot *slot = index < lender->slot_count && !lender->closing ? &lender->slots[index] : NULL;
    int64_t now = clock_elapsed_ms();
    if (!slot) {
        done(data, NULL, "this run has ended, or has no such loan");
        return;
    }
    if (slot->current && now < slot->current->lend_until_ms) {
        done(data, slot->current, NULL);
        return;
    }
    if (!slot->requester) {
        if ((slot->failures >= FAILURES_MOST && now < slot->failed_ms + FAILURE_REST_MS) ||
            worker_run(lender->base, mint_blocking, on_minted, slot, &slot->error) < 0) {
            refuse(slot);
            done(data, NULL, slot->error.text);
            return;
        }
        slot->requester = TAKE(owned);
    }
    struct waiter *waiter = xcalloc(1, sizeof(*waiter));
    *waiter = (struct waiter){.done = done, .data = data};
    SLIST_INSERT_HEAD(&slot->waiters, waiter, link);
}

size_t lender_variant(const struct lender *lender, size_t index, const char *variant)
{
    if (!variant || index >= lender->slot_count)
        return index;
    const json_t *loan = lender->slots[index].request.loan;
    while (index < lender->slot_count && (lender->slots[index].request.loan != loan ||
                                          !text_equal(lender->slots[index].request.variant, variant)))
        index++;
    return index;
}

void lender_rejected(struct lender *lender, size_t index, const char *secret)
{
    struct lease *lease = index < lender->slot_count ? lender->slots[index].current : NULL;
    if (!lease || clock_elapsed_ms() < lease->born_ms + YOUNG_MS ||
        !text_equal(digest_of(secret, strlen(secret)).hex, lease->digest.hex))
        return;
    end_now(lease, "rejected");
    tend(lender);
}

void lender_close(struct lender *lender, void (*done)(void *), void *data)
{
    lender->closing = true;
    lender->closed = done;
    lender->closed_data = data;
    stop_request();
    struct lease *lease = NULL;
    LIST_FOREACH (lease, &lender->leases, link)
        if (!lease->revoking)
            end_now(lease, "exit");
    tend(lender);
}

void lender_abandon(struct lender *lender)
{
    struct lease *lease = NULL;
    LIST_FOREACH (lease, &lender->leases, link) {
        /* A copy without the fields that its thread may still write. */
        struct lease late = {.provider = lease->provider,
                             .loan = lease->loan,
                             .digest = lease->digest,
                             .issuer_end_ms = lease->issuer_end_ms,
                             .end_reason = lease->end_reason,
                             .revoke_result = -1,
                             .revoke_error = {"the issuer did not answer in time"}};
        lease_record_revoke(&late, lender->ledger);
        close_fd(&lease->note);
    }
}

/* Loans from one provider share it, and with it its key and what it has learnt. */
static struct slot *first_slot_of(const struct lender *lender, const char *provider)
{
    struct slot *slot = lender->slots;
    while (!text_equal(json_text_at(slot->request.loan, "provider"), provider))
        slot++;
    return slot;
}

/* After the loans' own slots, whose indices are the brief's. */
static void add_variants(struct lender *lender)
{
    for (size_t i = 0, loans = lender->slot_count; i < loans; i++) {
        JSON_EACH (variant, json_object_get(lender->slots[i].request.loan, "variants")) {
            lender->slots = xreallocarray(lender->slots, lender->slot_count + 1, sizeof(struct slot));
            lender->slots[lender->slot_count] = lender->slots[i];
            lender->slots[lender->slot_count++].request.variant = json_string_value(variant);
        }
    }
}

struct lender *lender_new(struct event_base *base, const json_t *brief, struct ledger *ledger,
                          struct error *error)
{
    json_t *loans = json_object_get(brief, "loans");
    const json_t *providers = json_object_get(json_object_get(brief, "policy"), "providers");
    struct lender *lender = xcalloc(1, sizeof(*lender));
    *lender = (struct lender){
        .base = base, .ledger = ledger, .slots = xcalloc(json_array_size(loans), sizeof(struct slot))};
    JSON_EACH (loan, loans) {
        const char *name = json_text_at(loan, "provider");
        struct slot *slot = &lender->slots[lender->slot_count++];
        *slot = (struct slot){.lender = lender,
                              .request = {loan, ledger->audit.run, json_text_at(brief, "user"), NULL}};
        slot->provider = first_slot_of(lender, name)->provider;
        if (!slot->provider)
            slot->provider =
                provider_new(name, json_object_get(providers, name), json_object_get(brief, "network"));
    }
    add_variants(lender);

    lender->timer = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    lender->timer_event =
        lender->timer < 0 ? NULL : event_new(base, lender->timer, EV_READ | EV_PERSIST, on_timer, lender);
    if (lender->timer_event && event_add(lender->timer_event, NULL) == 0)
        return lender;
    error_set_errno(error, "cannot make the timer that revokes tokens");
    lender_free(lender);
    return NULL;
}

void lender_free(struct lender *lender)
{
    if (!lender)
        return;
    for (struct slot *slot = lender->slots + lender->slot_count; slot-- > lender->slots;)
        if (first_slot_of(lender, json_text_at(slot->request.loan, "provider")) == slot)
            provider_free(slot->provider);
    if (lender->timer_event)
        event_free(lender->timer_event);
    close_fd(&lender->timer);
    free(lender->slots);
    free(lender);
}
