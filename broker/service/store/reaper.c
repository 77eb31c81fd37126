#include "broker/service/store/reaper.h"

#include "broker/service/store/held.h"
#include "common/clock.h"
#include "common/secret_ref.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of those that are due; each has a thread. */
#define AT_ONCE 32
/* Of those that callers ask for as well. Beyond it, theirs wait their turn. */
#define AT_ONCE_MOST 256
/* A caller whose token is being revoked already waits for that, looking this often. */
#define ASK_AGAIN_US 100000
#define ASKS_MOST 100

struct revocation {
    struct step step;
    LIST_ENTRY(revocation) link; /* While it waits for the backend to return. */
    struct reaper *reaper;
    struct store_setup *setup;
    json_t *row;
    json_t *inner; /* NULL if the row cannot be decrypted. */
    json_t *loan;
    struct lease *lease;
    bool orphan;
    int64_t tried_ms;

    /* If a caller asked for it. */
    char *request;
    struct digest asked;
    unsigned asks;
    store_done *done;
    void *data;
};

struct reaper {
    struct store *store;
    json_t *claimed;   /* Rows, between the two halves of a step. */
    json_t *under_way; /* Their hashes, until the outcome is on record. */
    size_t running;
    bool backlog;
    LIST_HEAD(, revocation) unrecorded;
};

static struct revocation *revocation_new(struct reaper *reaper, json_t *row)
{
    struct revocation *revocation = xcalloc(1, sizeof(*revocation));
    *revocation = (struct revocation){
        .reaper = reaper, .setup = store_setup_hold(reaper->store->setup), .row = json_incref(row)};
    return revocation;
}

static void revocation_free(struct revocation *revocation)
{
    if (revocation->lease) {
        json_object_del(revocation->reaper->under_way, revocation->lease->digest.hex);
        provider_free(revocation->lease->provider);
        lease_free(revocation->lease);
    }
    store_setup_free(revocation->setup);
    json_decref(revocation->row);
    json_decref(revocation->inner);
    json_decref(revocation->loan);
    free(revocation->request);
    free(revocation);
}

/* The caller hears OK only of a token that is dead, whether or not that is on record yet. */
static void tell_caller(struct revocation *revocation, const char *failure)
{
    store_done *done = revocation->done;
    revocation->done = NULL;
    if (done && failure)
        store_answer_unavailable(revocation->reaper->store, failure, done, revocation->data);
    else if (done)
        done(revocation->data, &(struct store_answer){.outcome = STORE_OK});
}

static void decide_outcome(struct step *step)
{
    struct revocation *revocation = (struct revocation *)step;
    struct shared *shared = revocation->reaper->store->shared;
    const struct lease *lease = revocation->lease;
    /* Another replica has got there first, and has recorded that. */
    if (!shared_get(shared, TABLE_LEASES, lease->digest.hex) && !revocation->orphan)
        return;
    json_t *fields = lease_revoke_fields(lease);
    json_object_update_new(fields,
                           json_pack("{sO* ss*}", "requester",
                                     json_object_get(json_object_get(revocation->row, "about"), "requester"),
                                     "request", revocation->request));
    shared_record(shared, "revoke", fields);
    json_t *row = NULL;
    if (lease->revoke_result < 0) {
        row = held_ended(revocation->row, lease->end_reason, shared_now(shared) + LEASE_RETRY_MS);
        json_object_set_new(row, "tried", json_true());
    }
    shared_put(shared, TABLE_LEASES, lease->digest.hex, row);
}

static void on_recorded(struct step *step, const char *failure)
{
    struct revocation *revocation = (struct revocation *)step;
    struct reaper *reaper = revocation->reaper;
    const struct lease *lease = revocation->lease;
    tell_caller(revocation, lease->revoke_result == 0 ? NULL : lease->revoke_error.text);
    json_object_del(reaper->store->opened, lease->digest.hex);
    if (failure)
        LIST_INSERT_HEAD(&reaper->unrecorded, revocation, link);
    else
        revocation_free(revocation);
    store_task_done(reaper->store);
}

static void record(struct revocation *revocation)
{
    revocation->step.decide = decide_outcome;
    revocation->step.done = on_recorded;
    shared_submit(revocation->reaper->store->shared, &revocation->step);
}

static void on_tried(void *lease)
{
    struct revocation *revocation = ((struct lease *)lease)->keeper;
    struct reaper *reaper = revocation->reaper;
    reaper->running--;
    reaper->store->counts[revocation->lease->revoke_result == 0 ? COUNT_REVOKED : COUNT_NOT_REVOKED]++;
    revocation->tried_ms = clock_elapsed_ms();
    record(revocation);
    if (reaper->backlog && reaper->running <= AT_ONCE / 2)
        store_tick_soon(reaper->store);
}

static void try_revoking(struct revocation *revocation)
{
    revocation->reaper->running++;
    if (!revocation->inner || lease_revoke(revocation->reaper->store->base, revocation->lease, on_tried) < 0)
        on_tried(revocation->lease);
}

/* With the settings that it was minted under, since a reload may have changed or removed its provider. */
static struct provider *restore_provider(const struct revocation *revocation, const char *name)
{
    if (revocation->inner)
        return provider_new(name, json_object_get(revocation->inner, "settings"), revocation->setup->network);
    struct provider *named = xcalloc(1, sizeof(*named));
    named->name = name;
    return named;
}

/* Call it as a counted task. */
static void start(struct revocation *revocation)
{
    struct store *store = revocation->reaper->store;
    const json_t *row = revocation->row;
    json_t *about = json_object_get(row, "about");
    revocation->loan = json_pack("{sO* sO*}", "host", json_object_get(about, "forge"), "repo",
                                 json_object_get(about, "repo"));
    struct lease *lease = revocation->lease = xcalloc(1, sizeof(*lease));
    *lease = (struct lease){
        .keeper = revocation,
        .loan = revocation->loan,
        .credential = {.secret = BUF(SECRET_MAX)},
        .note = -1,
        .issuer_end_ms = json_number_at(row, "issuer_end") - shared_now(store->shared) + clock_elapsed_ms(),
        .end_reason = json_text_or(row, "reason", ""),
        .revoke_result = -1,
    };
    (void)snprintf(lease->digest.hex, sizeof(lease->digest.hex), "%s", held_hash(row));
    revocation->inner = json_incref(held_open(store, row, &lease->revoke_error));
    lease->provider = restore_provider(revocation, json_text_or(about, "provider", ""));
    buf_add_text(&lease->credential.secret, json_text_or(revocation->inner, "secret", ""));
    lease->credential.parts = json_incref(json_object_get(revocation->inner, "parts"));
    lease->credential.details = json_incref(json_object_get(revocation->inner, "details"));
    json_object_set_new(revocation->reaper->under_way, lease->digest.hex, json_true());
    try_revoking(revocation);
}

/* Even one that seems to have expired gets a try, since the clock may have been set forward. */
static bool needs_revoking(const json_t *row, int64_t now)
{
    return json_flag_at(row, "revocable") &&
           (now < json_number_at(row, "issuer_end") || !json_flag_at(row, "tried"));
}

static void claim(struct shared *shared, json_t *row, const char *reason)
{
    shared_put(shared, TABLE_LEASES, held_hash(row),
               held_ended(row, reason, shared_now(shared) + LEASE_RETRY_MS));
}

/* Fills `claimed` with as many as there is room for, and `spent`, unless NULL, with those that just go. */
static void find_due(struct reaper *reaper, json_t *spent)
{
    int64_t now = shared_now(reaper->store->shared);
    json_array_clear(reaper->claimed);
    reaper->backlog = false;
    const char *hash = NULL;
    json_t *row = NULL;
    json_object_foreach (shared_rows(reaper->store->shared, TABLE_LEASES), hash, row) {
        if (now < json_number_at(row, "end") || json_object_get(reaper->under_way, hash))
            continue;
        if (!needs_revoking(row, now))
            json_array_append_new(spent, json_string(hash));
        else if (reaper->running + json_array_size(reaper->claimed) < AT_ONCE)
            json_array_append(reaper->claimed, row);
        else
            reaper->backlog = true;
    }
}

void reaper_decide(struct reaper *reaper)
{
    json_auto_t *spent = json_array();
    find_due(reaper, spent);
    JSON_EACH (hash, spent)
        shared_put(reaper->store->shared, TABLE_LEASES, json_string_value(hash), NULL);
    JSON_EACH (row, reaper->claimed)
        claim(reaper->store->shared, row, json_text_or(row, "reason", ""));
}

/* Once the backend is back, their outcomes are recorded. Until then, those that failed are tried again. */
static void resume_unrecorded(struct reaper *reaper, bool backend_away)
{
    for (struct revocation *each = LIST_FIRST(&reaper->unrecorded), *next = NULL; each; each = next) {
        next = LIST_NEXT(each, link);
        bool again = each->lease->revoke_result < 0 && clock_elapsed_ms() > each->tried_ms + LEASE_RETRY_MS &&
                     reaper->running < AT_ONCE;
        if (backend_away && !again)
            continue;
        LIST_REMOVE(each, link);
        reaper->store->tasks++;
        if (backend_away)
            try_revoking(each);
        else
            record(each);
    }
}

void reaper_done(struct reaper *reaper, const char *failure)
{
    resume_unrecorded(reaper, failure);
    if (failure)
        find_due(reaper, NULL);
    JSON_EACH (row, reaper->claimed) {
        reaper->store->tasks++;
        start(revocation_new(reaper, row));
    }
    json_array_clear(reaper->claimed);
}

void reaper_take_orphan(struct reaper *reaper, json_t *row)
{
    if (!json_flag_at(row, "revocable"))
        return;
    json_auto_t *ended = held_ended(row, "never lent", 0);
    struct revocation *revocation = revocation_new(reaper, ended);
    revocation->orphan = true;
    reaper->store->tasks++;
    start(revocation);
}

static void decide_asked(struct step *step)
{
    struct revocation *revocation = (struct revocation *)step;
    struct shared *shared = revocation->reaper->store->shared;
    json_t *row = shared_get(shared, TABLE_LEASES, revocation->asked.hex);
    if (!row)
        return;
    bool ending = json_number_at(row, "lend_until") == 0;
    revocation->row =
        held_ended(row, ending ? json_text_or(row, "reason", "") : "caller", json_number_at(row, "end"));
    if (json_flag_at(row, "revocable"))
        claim(shared, row, json_text_at(revocation->row, "reason"));
    else
        shared_put(shared, TABLE_LEASES, revocation->asked.hex, json_incref(revocation->row));
}

static void ask_again(UNUSED int fd, UNUSED short what, void *data)
{
    struct revocation *revocation = data;
    json_decref(TAKE(revocation->row));
    shared_submit(revocation->reaper->store->shared, &revocation->step);
}

static void on_asked(struct step *step, const char *failure)
{
    struct revocation *revocation = (struct revocation *)step;
    struct reaper *reaper = revocation->reaper;
    if (!failure && needs_revoking(revocation->row, shared_now(reaper->store->shared))) {
        if (reaper->running < AT_ONCE_MOST && !json_object_get(reaper->under_way, revocation->asked.hex)) {
            start(revocation);
            return;
        }
        if (++revocation->asks < ASKS_MOST &&
            event_base_once(reaper->store->base, -1, EV_TIMEOUT, ask_again, revocation,
                            &(struct timeval){.tv_usec = ASK_AGAIN_US}) == 0)
            return;
        failure = "the token is lent no more, and its revocation has yet to end";
    }
    tell_caller(revocation, failure);
    revocation_free(revocation);
    store_task_done(reaper->store);
}

bool store_has_lent(const struct store *store, const char *token)
{
    const json_t *row = shared_get(store->shared, TABLE_LEASES, digest_of_text(token).hex);
    return json_number_at(row, "lend_until") != 0;
}

void store_revoke(struct store *store, const char *request_id, const char *token, store_done *done,
                  void *data)
{
    if (!store_admit(store, done, data))
        return;
    struct revocation *revocation = revocation_new(store->reaper, NULL);
    revocation->request = xstrdup(request_id);
    revocation->asked = digest_of_text(token);
    revocation->done = done;
    revocation->data = data;
    revocation->step = (struct step){.decide = decide_asked, .done = on_asked};
    shared_submit(store->shared, &revocation->step);
}

struct reaper *reaper_new(struct store *store)
{
    struct reaper *reaper = xcalloc(1, sizeof(*reaper));
    *reaper = (struct reaper){.store = store, .claimed = json_array(), .under_way = json_object()};
    return reaper;
}

void reaper_free(struct reaper *reaper)
{
    for (struct revocation *each = LIST_FIRST(&reaper->unrecorded), *next = NULL; each; each = next) {
        next = LIST_NEXT(each, link);
        say("not on record: the token with SHA-256 %s %s", each->lease->digest.hex,
            each->lease->revoke_result == 0 ? "was revoked" : "could not be revoked");
        revocation_free(each);
    }
    json_decref(reaper->claimed);
    json_decref(reaper->under_way);
    free(reaper);
}
