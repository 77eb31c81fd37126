#include "broker/service/store/shared.h"

#include "broker/worker.h"
#include "common/clock.h"

#include <stdlib.h>

#define BATCH_STEPS_MOST 1024
#define SETBACK_LEAST_S 2

static const struct {
    const char *name;
    bool fleeting; /* Of use to other replicas, and not worth keeping over a restart. */
} tables[TABLE_COUNT] = {
    [TABLE_LEASES] = {"leases", false},
    [TABLE_HELD] = {"held", false},
    [TABLE_MINTING] = {"minting", true},
    [TABLE_BEGUN] = {"begun", false},
    [TABLE_CLOCK] = {"clock", false},
    [TABLE_LIMITS] = {"limits", true},
    [TABLE_APPROVALS] = {"approvals", false},
    [TABLE_BLOCKED_CALLERS] = {"blocked_callers", false},
    [TABLE_BLOCKED_REPOS] = {"blocked_repos", false},
    [TABLE_FREEZE] = {"freeze", false},
};

STAILQ_HEAD(steps, step);

struct shared {
    struct event_base *base;
    struct backend *backend;
    struct store_setup *const *setup;
    struct event *start;
    json_t *tables;
    int64_t epoch_ms; /* shared_now, less clock_elapsed_ms. */
    bool epoch_is_shared;
    struct steps waiting;
    bool troubled;
    struct error trouble;

    /* The transaction, while `busy`. The last three belong to its thread, when it has one. */
    bool busy;
    struct steps taken;
    json_t *former; /* As `tables`, with each changed row as it was. */
    struct batch batch;
    int result;
    struct error error;
};

void changes_apply(json_t *all, json_t *changes)
{
    JSON_EACH (change, changes) {
        const char *table = json_string_value(json_array_get(change, 0));
        const char *key = json_string_value(json_array_get(change, 1));
        json_t *row = json_array_get(change, 2);
        if (table && key && json_is_object(row))
            json_object_set(json_object_made(all, table), key, row);
        else if (table && key)
            json_object_del(json_object_get(all, table), key);
    }
}

/* The changes that give every row of this transaction the value that it has in `from`. */
static json_t *list_changes(const struct shared *shared, const json_t *from)
{
    json_t *changes = json_array();
    const char *table = NULL;
    json_t *rows = NULL;
    json_object_foreach (shared->former, table, rows)
        for (void *at = json_object_iter(rows); at; at = json_object_iter_next(rows, at)) {
            const char *key = json_object_iter_key(at);
            json_array_append_new(
                changes, json_pack("[ssO?]", table, key, json_object_get(json_object_get(from, table), key)));
        }
    return changes;
}

static void open_batch(struct shared *shared)
{
    shared->batch = (struct batch){.setup = store_setup_hold(*shared->setup), .records = json_array()};
    shared->result = 0;
}

static void take_news(struct shared *shared)
{
    if (shared->batch.whole)
        json_object_clear(shared->tables);
    changes_apply(shared->tables, shared->batch.news);
}

/* The lead is kept in a row, so that only the first replica to see a setback makes up for it. */
static void follow_clock(struct shared *shared)
{
    int64_t epoch_ms = clock_setting_ms() + shared->batch.skew_ms + shared_lead_s(shared) * MS_PER_S;
    int64_t setback_s = shared->epoch_is_shared ? (shared->epoch_ms - epoch_ms + MS_PER_S / 2) / MS_PER_S : 0;
    if (setback_s >= SETBACK_LEAST_S) {
        shared_put(shared, TABLE_CLOCK, "lead", json_pack("{sI}", "s", shared_lead_s(shared) + setback_s));
        epoch_ms += setback_s * MS_PER_S;
    }
    shared->epoch_ms = epoch_ms;
    shared->epoch_is_shared = true;
}

static void close_batch(struct shared *shared)
{
    if (shared->result < 0) {
        json_auto_t *undoing = list_changes(shared, shared->former);
        changes_apply(shared->tables, undoing);
    }
    json_object_clear(shared->former);
    json_decref(shared->batch.news);
    json_decref(shared->batch.changes);
    json_decref(shared->batch.records);
    store_setup_free(shared->batch.setup);
}

static void note_outcome(struct shared *shared)
{
    if (shared->result < 0 && !shared->troubled)
        say("refusing every loan until this is mended: %s", shared->error.text);
    if (shared->result == 0 && shared->troubled)
        say("the service can keep its records again");
    shared->troubled = shared->result < 0;
    if (shared->troubled)
        shared->trouble = shared->error;
}

static void answer_all(struct steps *steps, const char *failure)
{
    while (!STAILQ_EMPTY(steps)) {
        struct step *step = STAILQ_FIRST(steps);
        STAILQ_REMOVE_HEAD(steps, link);
        step->done(step, failure);
    }
}

static void finish(void *data)
{
    struct shared *shared = data;
    close_batch(shared);
    note_outcome(shared);
    /* Those who came during a failed try have waited for the backend already. */
    if (shared->troubled)
        STAILQ_CONCAT(&shared->taken, &shared->waiting);
    answer_all(&shared->taken, shared_trouble(shared));
    shared->busy = false;
    if (!STAILQ_EMPTY(&shared->waiting))
        event_active(shared->start, 0, 0);
}

static void on_thread(struct shared *shared, void (*work)(void *), void (*done)(void *))
{
    if (worker_run(shared->base, work, done, shared, &shared->error) == 0)
        return;
    shared->result = -1;
    finish(shared);
}

static void begin_blocking(void *data)
{
    struct shared *shared = data;
    shared->result = shared->backend->begin(shared->backend, &shared->batch, &shared->error);
}

static void commit_blocking(void *data)
{
    struct shared *shared = data;
    shared->result = shared->backend->commit(shared->backend, &shared->batch, &shared->error);
}

static void decide_all(void *data)
{
    struct shared *shared = data;
    if (shared->result < 0) {
        finish(shared);
        return;
    }
    take_news(shared);
    follow_clock(shared);
    /* It also shows whether the log takes records again. */
    if (shared->troubled)
        shared_record(shared, "service.recovered",
                      json_pack("{so}", "from", json_printable(shared->trouble.text)));
    for (size_t count = 0; count < BATCH_STEPS_MOST && !STAILQ_EMPTY(&shared->waiting); count++) {
        struct step *step = STAILQ_FIRST(&shared->waiting);
        STAILQ_REMOVE_HEAD(&shared->waiting, link);
        STAILQ_INSERT_TAIL(&shared->taken, step, link);
        step->decide(step);
    }
    shared->batch.changes = list_changes(shared, shared->tables);
    if (shared->backend->commit_at_once && shared->backend->commit_at_once(shared->backend, &shared->batch))
        finish(shared);
    else
        on_thread(shared, commit_blocking, finish);
}

static void on_start(UNUSED int fd, UNUSED short what, void *data)
{
    struct shared *shared = data;
    if (shared->busy)
        return;
    shared->busy = true;
    open_batch(shared);
    if (shared->backend->replicated)
        on_thread(shared, begin_blocking, decide_all);
    else
        decide_all(shared);
}

void shared_submit(struct shared *shared, struct step *step)
{
    if (!shared->busy && STAILQ_EMPTY(&shared->waiting))
        event_active(shared->start, 0, 0);
    STAILQ_INSERT_TAIL(&shared->waiting, step, link);
}

static int load(struct shared *shared, struct error *error)
{
    open_batch(shared);
    begin_blocking(shared);
    if (shared->result == 0) {
        take_news(shared);
        follow_clock(shared);
        shared_record(shared, "service.store",
                      json_pack("{ss sI}", "kept_in", shared->backend->replicated ? "database" : "files",
                                "leases", (json_int_t)shared_count(shared, TABLE_LEASES)));
        shared->batch.changes = json_array();
        commit_blocking(shared);
    }
    close_batch(shared);
    if (shared->result < 0 && (shared->batch.hopeless || !shared->backend->replicated))
        return fail(error, "%s", shared->error.text);
    note_outcome(shared);
    return 0;
}

struct shared *shared_open(struct event_base *base, struct backend *backend, struct store_setup *const *setup,
                           struct error *error)
{
    struct shared *shared = xcalloc(1, sizeof(*shared));
    *shared = (struct shared){.base = base,
                              .backend = backend,
                              .setup = setup,
                              .epoch_ms = clock_setting_ms(),
                              .start = event_new(base, -1, 0, on_start, shared),
                              .tables = json_object(),
                              .former = json_object()};
    STAILQ_INIT(&shared->waiting);
    STAILQ_INIT(&shared->taken);
    if (!shared->start)
        error_set(error, "out of memory");
    else if (load(shared, error) == 0)
        return shared;
    shared_free(shared);
    return NULL;
}

void shared_free(struct shared *shared)
{
    if (!shared)
        return;
    answer_all(&shared->waiting, "the service is stopping");
    if (shared->start)
        event_free(shared->start);
    shared->backend->free(shared->backend);
    json_decref(shared->tables);
    json_decref(shared->former);
    free(shared);
}

const char *shared_trouble(const struct shared *shared)
{
    return shared->troubled ? shared->trouble.text : NULL;
}

json_int_t shared_now(const struct shared *shared)
{
    return shared->epoch_ms + clock_elapsed_ms();
}

json_int_t shared_lead_s(const struct shared *shared)
{
    return json_number_at(json_object_get(shared_rows(shared, TABLE_CLOCK), "lead"), "s");
}

json_t *shared_rows(const struct shared *shared, enum table table)
{
    return json_object_made(shared->tables, tables[table].name);
}

size_t shared_count(const struct shared *shared, enum table table)
{
    return json_object_size(shared_rows(shared, table));
}

static bool has_expired(const struct shared *shared, const json_t *row)
{
    int64_t until = json_number_at(row, "until");
    return until != 0 && until <= shared_now(shared);
}

json_t *shared_get(const struct shared *shared, enum table table, const char *key)
{
    json_t *row = json_object_get(shared_rows(shared, table), key);
    return has_expired(shared, row) ? NULL : row;
}

void shared_put(struct shared *shared, enum table table, const char *key, json_t *row)
{
    json_t *rows = shared_rows(shared, table);
    json_t *old = json_object_get(rows, key);
    if ((old || row) && (shared->backend->replicated || !tables[table].fleeting)) {
        json_t *former = json_object_made(shared->former, tables[table].name);
        if (!json_object_get(former, key))
            json_object_set(former, key, old ? old : json_null());
    }
    if (row)
        json_object_set_new(rows, key, row);
    else
        json_object_del(rows, key);
}

void shared_record(struct shared *shared, const char *event, json_t *fields)
{
    json_object_set_new(fields, "event", json_string(event));
    /* A record that could not be made must fail the transaction, and not just be missing from it. */
    json_array_append_new(shared->batch.records, fields ? fields : json_null());
}

void shared_insist(struct shared *shared)
{
    shared->batch.durable = true;
}

void shared_expire(struct shared *shared)
{
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        const char *key = NULL;
        json_t *row = NULL;
        void *next = NULL;
        json_object_foreach_safe (shared_rows(shared, table), next, key, row)
            if (has_expired(shared, row))
                shared_put(shared, table, key, NULL);
    }
}
