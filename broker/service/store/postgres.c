/*
 * The backend of replicas. A row carries the version of the transaction that last changed it, so that a
 * replica catches up by asking for what is newer than it has seen. A removed row stays for a while, with no
 * value.
 */
#include "broker/service/store/backend.h"
#include "broker/service/store/database.h"
#include "common/clock.h"

#include <stdlib.h>
#include <string.h>

/* For how many versions a removal is remembered. A replica that is further behind reads everything. */
#define REMOVALS_KEPT 10000
#define PURGE_EVERY 1000

struct postgres {
    struct backend backend;
    const char *run;
    struct pq pq;
    struct head head;
    int64_t seen; /* -1 for nothing. */
};

static int read_news(struct postgres *postgres, struct batch *batch, struct error *error)
{
    int64_t behind = postgres->head.version - postgres->seen;
    batch->whole = postgres->seen < 0 || behind < 0 || behind >= REMOVALS_KEPT;
    if (!batch->whole && behind == 0)
        return 0;
    batch->news = pq_query(&postgres->pq, "SELECT kind, key, value FROM stint_rows WHERE version > $1",
                           PQ_PARAMETERS(pq_number(batch->whole ? -1 : postgres->seen).text), error);
    JSON_EACH (change, batch->news) {
        const char *text = pq_text(change, 2);
        json_t *row = text ? json_parse_object(text, strlen(text)) : json_null();
        /* Passing over it could lift a block. */
        if (json_array_set_new(change, 2, row) < 0) {
            pq_close(&postgres->pq);
            return fail(error,
                        "a row of %.40s in the database's table stint_rows is damaged; restore or delete it",
                        pq_text(change, 0));
        }
    }
    return batch->news ? 0 : -1;
}

/* The database read its clock at some moment since `asked_ms`. Only what that cannot account for is skew. */
static int64_t skew_of(int64_t theirs_ms, int64_t asked_ms)
{
    int64_t answered_ms = clock_wall_ms();
    if (theirs_ms < asked_ms)
        return theirs_ms - asked_ms;
    return theirs_ms > answered_ms ? theirs_ms - answered_ms : 0;
}

static int begin(struct backend *backend, struct batch *batch, struct error *error)
{
    struct postgres *postgres = (struct postgres *)backend;
    if (!postgres->pq.connection) {
        postgres->seen = -1;
        if (database_open(&postgres->pq, batch->setup->database.data, error) < 0) {
            batch->hopeless = postgres->pq.hopeless;
            return -1;
        }
    }
    int64_t asked_ms = clock_wall_ms();
    if (database_lock(&postgres->pq, &postgres->head, error) < 0)
        return -1;
    batch->skew_ms = skew_of(postgres->head.now_ms, asked_ms);
    return read_news(postgres, batch, error);
}

static int write_changes(struct postgres *postgres, json_t *changes, struct error *error)
{
    static const char sql[] =
        "WITH changed AS ("
        "  INSERT INTO stint_rows (kind, key, value, version)"
        "  SELECT change ->> 0, change ->> 1, change ->> 2, $1 FROM json_array_elements($2::json) AS change"
        "  ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value, version = excluded.version) "
        "UPDATE stint_head SET version = $1";
    AUTO_BUF struct buf text = BUF(256 * MIB);
    if (json_array_size(changes) == 0)
        return 0;
    if (json_add_line(&text, changes) < 0) {
        pq_close(&postgres->pq);
        return fail(error, "a change is too large, or is not text");
    }
    int64_t version = ++postgres->head.version;
    if (pq_run(&postgres->pq, sql, PQ_PARAMETERS(pq_number(version).text, text.data), error) < 0)
        return -1;
    if (version % PURGE_EVERY != 0)
        return 0;
    return pq_run(&postgres->pq, "DELETE FROM stint_rows WHERE value IS NULL AND version <= $1",
                  PQ_PARAMETERS(pq_number(version - REMOVALS_KEPT).text), error);
}

/* What others may have read must never be taken back, so every commit is durable. */
static int commit(struct backend *backend, struct batch *batch, struct error *error)
{
    struct postgres *postgres = (struct postgres *)backend;
    AUTO_BUF struct buf lines = BUF(AUDIT_BATCH_MAX);
    if (write_changes(postgres, batch->changes, error) < 0 ||
        database_append(&postgres->pq, &postgres->head, postgres->run, batch->records, &lines, error) < 0 ||
        pq_run(&postgres->pq, "COMMIT", NULL, error) < 0)
        return -1;
    postgres->seen = postgres->head.version;
    return 0;
}

static void free_postgres(struct backend *backend)
{
    struct postgres *postgres = (struct postgres *)backend;
    pq_close(&postgres->pq);
    free(postgres);
}

struct backend *postgres_open(const char *run)
{
    struct postgres *postgres = xcalloc(1, sizeof(*postgres));
    *postgres = (struct postgres){
        .backend = {.replicated = true, .begin = begin, .commit = commit, .free = free_postgres}, .run = run};
    return &postgres->backend;
}
