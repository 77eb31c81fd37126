#include "broker/lender.h"

#include "common/clock.h"
#include "common/outstanding.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "providers/stop.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* An issuer may refuse a token this young by its own delay, which a new token would only repeat. */
#define YOUNG_MS (10 * MS_PER_S)
/* After this many failed mints in a row, the last failure is repeated for a while, to spare the issuer. */
#define FAILURES_MOST 5
#define FAILURE_REST_MS (10 * MS_PER_S)

/* The indices of variants start here, so that those of loans stay the brief's however many are added. */
#define FIRST_VARIANT (SIZE_MAX / 2)

struct waiter {
    SLIST_ENTRY(waiter) link;
    borrow_done *done;
    void *data;
};

/* Waits for the lender to have tried to revoke everything. */
struct watcher {
    SLIST_ENTRY(watcher) link;
    void (*done)(void *);
    void *data;
};

/* One loan, with its current lease or the mint that is under way. */
struct slot {
    struct lender *lender;
    size_t index;
    struct provider *provider;
    bool owns_provider;
    json_t *loan;
    struct mint_request request;
    struct lease *current;
    SLIST_HEAD(, waiter) waiters;
    json_t *requester; /* Set during a mint. */
    struct digest note_name;
    int note; /* Holds the lock of the mint's note; see common/outstanding.h. */
    struct error error;
    unsigned failures;
    int64_t failed_ms;
};

struct lender {
    struct event_base *base;
    const json_t *brief;
    struct ledger *ledger;
    struct slot **slots;
    size_t slot_count, loan_count, mints;
    LIST_HEAD(, lease) leases;
    int timer; /* Not libevent's own timers, which stand still while the machine sleeps. */
    struct event *timer_event;
    char *halted; /* The reason, once nothing more is lent. */
    bool closing;
    SLIST_HEAD(, watcher) watchers;
};

static void tend(struct lender *lender);

static struct slot *slot_at(const struct lender *lender, size_t index)
{
    for (size_t i = 0; i < lender->slot_count; i++)
        if (lender->slots[i]->index == index)
            return lender->slots[i];
    return NULL;
}

static bool is_lendable(const struct slot *slot)
{
    return slot->current && clock_elapsed_ms() < slot->current->lend_until_ms;
}

static void drop(struct lease *lease)
{
    struct lender *lender = lease->keeper;
    for (size_t i = 0; i < lender->slot_count; i++)
        if (lender->slots[i]->current == lease)
            lender->slots[i]->current = NULL;
    LIST_REMOVE(lease, link);
    lease_free(lease);
}

static void end_now(struct lease *lease, const char *reason)
{
    lease->lend_until_ms = 0;
    lease->end_ms = 0;
    lease->end_reason = reason;
    lease->tried = false;
}

static void settle_revocation(struct lease *lease)
{
    struct lender *lender = lease->keeper;
    lease->revoking = false;
    lease->tried = true;
    lease_record_revoke(lease, lender->ledger);
    if (lease->revoke_result == 0 || lender->closing)
        drop(lease);
    else
        lease->end_ms = clock_elapsed_ms() + LEASE_RETRY_MS;
}

static void on_revoked(void *data)
{
    struct lender *lender = ((struct lease *)data)->keeper;
    settle_revocation(data);
    tend(lender);
}

static void expire(struct lender *lender, struct lease *lease, int64_t now)
{
    if (!lease->provider->ops->revoke || now >= lease->issuer_end_ms) {
        if (now >= lease->issuer_end_ms)
            lease_forget(lease, lender->ledger);
        drop(lease);
        return;
    }
    lease->revoking = true;
    if (lease_revoke(lender->base, lease, on_revoked) < 0)
        settle_revocation(lease);
}

static bool has_tried_all(const struct lender *lender)
{
    for (size_t i = 0; i < lender->slot_count; i++)
        if (lender->slots[i]->requester)
            return false;
    const struct lease *lease = NULL;
    LIST_FOREACH (lease, &lender->leases, link)
        if (lease->revoking || !lease->tried)
            return false;
    return true;
}

/* Ends the leases that are due, and sets the timer for the next. */
static void tend(struct lender *lender)
{
    int64_t now = clock_elapsed_ms();
    for (struct lease *lease = LIST_FIRST(&lender->leases), *next = NULL; lease; lease = next) {
        next = LIST_NEXT(lease, link);
        if (!lease->revoking && lease->end_ms <= now)
            expire(lender, lease, now);
    }

    int64_t due = 0;
    const struct lease *lease = NULL;
    LIST_FOREACH (lease, &lender->leases, link)
        if (!lease->revoking && (due == 0 || lease->end_ms < due))
            due = lease->end_ms;
    struct itimerspec when = {.it_value = {.tv_sec = due / MS_PER_S, .tv_nsec = due % MS_PER_S * 1000000}};
    (void)timerfd_settime(lender->timer, TFD_TIMER_ABSTIME, &when, NULL);

    while (!SLIST_EMPTY(&lender->watchers) && has_tried_all(lender)) {
        AUTO_FREE struct watcher *watcher = SLIST_FIRST(&lender->watchers);
        SLIST_REMOVE_HEAD(&lender->watchers, link);
        watcher->done(watcher->data);
    }
}

static void on_timer(UNUSED int fd, UNUSED short what, void *lender)
{
    tend(lender);
}

/* From before the issuer is asked until its token has a note of its own, so that no crash goes unreported. */
static int note_mint(struct slot *slot)
{
    if (!lease_can_be_lost(slot->provider))
        return 0;
    const struct audit *audit = &slot->lender->ledger->audit;
    AUTO_FREE char *name = xasprintf("%s %zu", audit->run, slot->lender->mints++);
    slot->note_name = digest_of_text(name);
    slot->note = outstanding_add(&(struct outstanding){.audit = audit,
                                                       .provider = slot->provider->name,
                                                       .repo = json_text_or(slot->loan, "repo", ""),
                                                       .name = slot->note_name},
                                 &slot->error);
    return slot->note < 0 ? -1 : 0;
}

static void end_note(struct slot *slot, bool lost)
{
    if (slot->note < 0)
        return;
    if (!lost)
        outstanding_remove(&slot->note_name);
    close_fd(&slot->note);
    if (lost)
        outstanding_report_one(&slot->note_name);
}

static int admit(struct slot *slot, const struct mint_outcome *outcome)
{
    struct lender *lender = slot->lender;
    struct lease *lease = outcome->lease;
    if (outcome->failure)
        slot->error = *outcome->failure;
    bool unnoted = lease && lease_note(lease, lender->ledger, &slot->error) < 0;
    end_note(slot, outcome->lost || unnoted);
    if (!lease)
        return -1;
    lease->keeper = lender;
    LIST_INSERT_HEAD(&lender->leases, lease, link);

    int r = unnoted || outcome->failure ? -1 : 0;
    if (r == 0 && lender->halted)
        r = fail(&slot->error, "%s", lender->closing ? "the run ended" : "the run's loans were revoked");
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
    ledger_deny(slot->lender->ledger,
                json_pack("{ss ss sO sO so}", "what", "mint", "provider", slot->provider->name, "repo",
                          json_object_get(slot->loan, "repo"), "rule", json_object_get(slot->loan, "rule"),
                          "reason", json_printable(slot->error.text)));
}

static void on_minted(void *data, const struct mint_outcome *outcome)
{
    struct slot *slot = data;
    bool lent = admit(slot, outcome) == 0;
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

static int start_mint(struct slot *slot)
{
    struct lender *lender = slot->lender;
    if (lender->halted)
        return fail(&slot->error, "this run's loans were revoked (%s), and it gets no more; start a new run",
                    lender->halted);
    if (slot->failures >= FAILURES_MOST && clock_elapsed_ms() < slot->failed_ms + FAILURE_REST_MS)
        return -1;
    if (note_mint(slot) == 0 &&
        lease_mint(lender->base, slot->provider, &slot->request, on_minted, slot, &slot->error) == 0)
        return 0;
    end_note(slot, false);
    return -1;
}

void lender_borrow(struct lender *lender, size_t index, json_t *requester, borrow_done *done, void *data)
{
    json_auto_t *owned = requester;
    struct slot *slot = lender->closing ? NULL : slot_at(lender, index);
    if (!slot) {
        done(data, NULL, "this run has ended, or has no such loan");
        return;
    }
    if (is_lendable(slot)) {
        lease_follow_clock(slot->current);
        done(data, slot->current, NULL);
        return;
    }
    if (!slot->requester) {
        if (start_mint(slot) < 0) {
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

const struct mint_request *lender_would_mint(const struct lender *lender, size_t index)
{
    const struct slot *slot = lender->halted ? NULL : slot_at(lender, index);
    return slot && !is_lendable(slot) && !slot->requester ? &slot->request : NULL;
}

size_t lender_variant(const struct lender *lender, size_t index, const char *variant)
{
    const struct slot *own = slot_at(lender, index);
    if (!variant || !own)
        return index;
    for (size_t i = 0; i < lender->slot_count; i++)
        if (lender->slots[i]->loan == own->loan && text_equal(lender->slots[i]->request.variant, variant))
            return lender->slots[i]->index;
    return SIZE_MAX;
}

void lender_rejected(struct lender *lender, size_t index, const char *secret)
{
    const struct slot *slot = slot_at(lender, index);
    struct lease *lease = slot ? slot->current : NULL;
    if (!lease || clock_elapsed_ms() < lease->born_ms + YOUNG_MS ||
        !text_equal(digest_of_text(secret).hex, lease->digest.hex))
        return;
    end_now(lease, "rejected");
    tend(lender);
}

json_t *lender_leases(const struct lender *lender)
{
    json_t *list = json_array();
    struct lease *lease = NULL;
    LIST_FOREACH (lease, &lender->leases, link) {
        if (!lease->issued)
            continue;
        lease_follow_clock(lease);
        json_t *entry = lease_describe(lease);
        json_object_set_new(entry, "revocable", json_boolean(lease->provider->ops->revoke));
        json_array_insert_new(list, 0, entry);
    }
    return list;
}

void lender_halt(struct lender *lender, const char *reason, void (*done)(void *), void *data)
{
    if (!lender->halted)
        lender->halted = xstrdup(reason);
    if (done) {
        struct watcher *watcher = xcalloc(1, sizeof(*watcher));
        *watcher = (struct watcher){.done = done, .data = data};
        SLIST_INSERT_HEAD(&lender->watchers, watcher, link);
    }
    struct lease *lease = NULL;
    LIST_FOREACH (lease, &lender->leases, link)
        if (!lease->revoking)
            end_now(lease, lender->halted);
    tend(lender);
}

void lender_close(struct lender *lender, void (*done)(void *), void *data)
{
    lender->closing = true;
    stop_request();
    lender_halt(lender, "exit", done, data);
}

void lender_abandon(struct lender *lender)
{
    for (size_t i = 0; i < lender->slot_count; i++)
        end_note(lender->slots[i], true);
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
static void add_slot(struct lender *lender, json_t *loan, const char *variant)
{
    const char *name = json_text_at(loan, "provider");
    struct slot *slot = xcalloc(1, sizeof(*slot));
    *slot = (struct slot){.lender = lender,
                          .loan = json_incref(loan),
                          .note = -1,
                          .request = {.loan = loan,
                                      .run = lender->ledger->audit.run,
                                      .user = json_text_at(lender->brief, "user"),
                                      .variant = variant}};
    slot->index = variant ? FIRST_VARIANT + lender->slot_count : lender->loan_count++;
    for (size_t i = 0; i < lender->slot_count && !slot->provider; i++)
        if (text_equal(lender->slots[i]->provider->name, name))
            slot->provider = lender->slots[i]->provider;
    slot->owns_provider = !slot->provider;
    if (slot->owns_provider)
        slot->provider =
            provider_new(name, policy_get(json_object_get(lender->brief, "policy"), "providers", name),
                         json_object_get(lender->brief, "network"));
    lender->slots = xreallocarray(lender->slots, lender->slot_count + 1, sizeof(struct slot *));
    lender->slots[lender->slot_count++] = slot;
}

size_t lender_add(struct lender *lender, json_t *loan)
{
    add_slot(lender, loan, NULL);
    JSON_EACH (variant, json_object_get(loan, "variants"))
        add_slot(lender, loan, json_string_value(variant));
    return lender->loan_count - 1;
}

struct lender *lender_new(struct event_base *base, const json_t *brief, struct ledger *ledger,
                          struct error *error)
{
    struct lender *lender = xcalloc(1, sizeof(*lender));
    *lender = (struct lender){.base = base, .brief = brief, .ledger = ledger};
    JSON_EACH (loan, json_object_get(brief, "loans"))
        lender_add(lender, loan);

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
    for (size_t i = 0; i < lender->slot_count; i++) {
        AUTO_FREE struct slot *slot = lender->slots[i];
        if (slot->owns_provider)
            provider_free(slot->provider);
        json_decref(slot->loan);
    }
    if (lender->timer_event)
        event_free(lender->timer_event);
    close_fd(&lender->timer);
    free(lender->halted);
    free(lender->slots);
    free(lender);
}
