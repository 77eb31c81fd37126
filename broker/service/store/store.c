/* The store's life: opening, the tick, records, reloading, draining. */
#include "broker/service/store/approvals.h"
#include "broker/service/store/begun.h"
#include "broker/service/store/held.h"
#include "broker/service/store/reaper.h"
#include "common/io.h"
#include "common/policy/policy.h"
#include "common/text.h"

#include <stdlib.h>

#define TASKS_MOST 20000
#define DENIALS_EACH_SECOND 200
#define TICKS_BETWEEN_TIDYING 30
#define UNAVAILABLE_RETRY_S 2

struct note {
    struct step step;
    struct store *store;
    char *event;
    json_t *fields;
    store_done *done;
    void *data;
};

const char *store_trouble(const struct store *store)
{
    return store->draining ? "the service is stopping" : shared_trouble(store->shared);
}

void store_answer_unavailable(struct store *store, const char *reason, store_done *done, void *data)
{
    store->counts[COUNT_UNAVAILABLE]++;
    done(data, &(struct store_answer){
                   .outcome = STORE_UNAVAILABLE, .reason = reason, .retry_after_s = UNAVAILABLE_RETRY_S});
}

bool store_admit(struct store *store, store_done *done, void *data)
{
    const char *trouble = store->tasks < TASKS_MOST ? store_trouble(store) : "too many requests are waiting";
    if (trouble)
        store_answer_unavailable(store, trouble, done, data);
    else
        store->tasks++;
    return !trouble;
}

void store_task_done(struct store *store)
{
    void (*drained)(void *) = store->drained;
    if (--store->tasks > 0 || !drained)
        return;
    store->drained = NULL;
    attendant_finish(&store->attendant, store->setup, drained, store->drained_data);
}

static void decide_note(struct step *step)
{
    struct note *note = (struct note *)step;
    shared_record(note->store->shared, note->event, TAKE(note->fields));
}

static void on_noted(struct step *step, const char *failure)
{
    AUTO_FREE struct note *note = (struct note *)step;
    note->store->counts[COUNT_UNRECORDED] += failure != NULL;
    if (note->done)
        note->done(note->data, &(struct store_answer){.outcome = failure ? STORE_UNAVAILABLE : STORE_OK,
                                                      .reason = failure,
                                                      .retry_after_s = failure ? UNAVAILABLE_RETRY_S : 0});
    json_decref(note->fields);
    free(note->event);
    store_task_done(note->store);
}

void store_record(struct store *store, const char *event, json_t *fields, store_done *done, void *data)
{
    struct note *note = xcalloc(1, sizeof(*note));
    *note =
        (struct note){{.decide = decide_note, .done = on_noted}, store, xstrdup(event), fields, done, data};
    store->tasks++;
    size_t *denials = json_object_get(fields, "requester") ? &store->denials : &store->strangers_denials;
    if (text_equal(event, "deny") &&
        (++*denials > DENIALS_EACH_SECOND || store->tasks > TASKS_MOST || shared_trouble(store->shared))) {
        store->denials_dropped++;
        on_noted(&note->step, "there is no room to record it");
    } else if (!fields) {
        on_noted(&note->step, "the record is not text");
    } else {
        shared_submit(store->shared, &note->step);
    }
}

void store_drop_denial(struct store *store)
{
    store->denials_dropped++;
    store->counts[COUNT_UNRECORDED]++;
}

struct store_limit store_limit(const struct store *store)
{
    return (struct store_limit){store->setup->requests, store->setup->handshakes, store->setup->per_ms};
}

static void decide_tick(struct step *step)
{
    struct store *store = (struct store *)step;
    store->tick_again = false;
    if (!store->resealed)
        held_reseal(store);
    store->resealed = true;
    reaper_decide(store->reaper);
    begun_tend(store);
    approvals_time_out(store->shared);
    if (store->ticks >= TICKS_BETWEEN_TIDYING) {
        store->ticks = 0;
        shared_expire(store->shared);
        held_forget(store);
    }
}

static void on_ticked(struct step *step, const char *failure)
{
    struct store *store = (struct store *)step;
    store->ticking = false;
    store->resealed = store->resealed && !failure;
    if (store->timer)
        reaper_done(store->reaper, failure);
    if (store->tick_again && !failure)
        store_tick_soon(store);
    store_task_done(store);
}

void store_tick_soon(struct store *store)
{
    store->tick_again = true;
    if (store->ticking || (store->draining && !store->drained))
        return;
    store->ticking = true;
    store->tasks++;
    shared_submit(store->shared, &store->tick);
}

static void record_dropped(struct store *store)
{
    if (store->denials_dropped > 0 && !shared_trouble(store->shared)) {
        store_record(store, "dropped",
                     json_pack("{ss sI}", "what", "deny", "count", (json_int_t)store->denials_dropped), NULL,
                     NULL);
        store->denials_dropped = 0;
    }
}

static void on_timer(UNUSED int fd, UNUSED short what, void *data)
{
    struct store *store = data;
    store->ticks++;
    store->denials = store->strangers_denials = 0;
    record_dropped(store);
    store_tick_soon(store);
    if (!shared_trouble(store->shared))
        attendant_tick(&store->attendant, store->setup);
}

void store_drain(struct store *store, void (*done)(void *), void *data)
{
    store->draining = true;
    store->drained = done;
    store->drained_data = data;
    event_del(store->timer);
    record_dropped(store);
    store_tick_soon(store);
}

void store_reload(struct store *store, struct store_setup *setup)
{
    store_setup_free(store->setup);
    store->setup = setup;
    store->resealed = false;
    store_tick_soon(store);
}

static int start(struct store *store, struct error *error)
{
    store->timer = event_new(store->base, -1, EV_PERSIST, on_timer, store);
    if (!store->timer || event_add(store->timer, &(struct timeval){.tv_sec = 1}) < 0 ||
        random_hex(store->run, sizeof(store->run)) < 0)
        return fail_errno(error, "cannot start the service's store");
    struct backend *backend =
        store->setup->folder ? files_open(store->setup, store->run, error) : postgres_open(store->run);
    store->shared = backend ? shared_open(store->base, backend, &store->setup, error) : NULL;
    return store->shared ? 0 : -1;
}

struct store *store_open(struct event_base *base, struct store_setup *setup, struct error *error)
{
    struct store *store = xcalloc(1, sizeof(*store));
    *store = (struct store){.tick = {.decide = decide_tick, .done = on_ticked},
                            .base = base,
                            .setup = setup,
                            .reaper = reaper_new(store),
                            .attendant = {.base = base, .run = store->run},
                            .begun = json_object(),
                            .opened = json_object()};
    if (start(store, error) < 0) {
        store_free(store);
        return NULL;
    }
    store_tick_soon(store);
    return store;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    if (store->timer)
        event_free(TAKE(store->timer));
    store->draining = true;
    store->drained = NULL;
    shared_free(store->shared);
    reaper_free(store->reaper);
    pq_close(&store->attendant.pq);
    store_setup_free(store->setup);
    json_decref(store->begun);
    json_decref(store->opened);
    free(store);
}
