#include "broker/service/store/database.h"

#include "broker/service/store/setup.h"
#include "common/secret_ref.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>

/* The schema's version is the number of these that it has had. Add to the end, and never edit one. */
static const char *const migrations[] = {
    "CREATE TABLE stint_head ("
    "  single boolean PRIMARY KEY DEFAULT true CHECK (single),"
    "  version bigint NOT NULL, seq bigint NOT NULL, prev text NOT NULL);"
    "INSERT INTO stint_head (version, seq, prev) VALUES (0, 0, '" AUDIT_FIRST_PREV "');"
    "CREATE TABLE stint_rows ("
    "  kind text, key text, value text, version bigint NOT NULL, PRIMARY KEY (kind, key));"
    "CREATE INDEX ON stint_rows (version);"
    "CREATE TABLE stint_log ("
    "  seq bigint PRIMARY KEY, written timestamptz NOT NULL DEFAULT now(), request text, line text NOT NULL);"
    "CREATE INDEX ON stint_log (request) WHERE request IS NOT NULL;"
    "CREATE TABLE stint_upkeep (task text PRIMARY KEY, seq bigint NOT NULL, line text)",
};

static int64_t schema_version(struct pq *pq, struct error *error)
{
    json_auto_t *rows = pq_query(pq, "SELECT max(version) FROM stint_migrations", NULL, error);
    int64_t version = pq_integer(json_array_get(rows, 0), 0);
    if (version <= (int64_t)ARRAY_SIZE(migrations))
        return rows ? version : -1;
    pq_close(pq);
    pq->hopeless = true;
    return fail(error, "the database has schema %" PRId64 ", and this release knows only %zu; upgrade stint",
                version, ARRAY_SIZE(migrations));
}

/* Replicas that start together take turns, by a lock whose number is "stint" in ASCII. */
static int migrate(struct pq *pq, struct error *error)
{
    if (pq_run(pq,
               "BEGIN; SELECT pg_advisory_xact_lock(x'7374696e74'::bigint);"
               "CREATE TABLE IF NOT EXISTS stint_migrations ("
               "  version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())",
               NULL, error) < 0)
        return -1;
    int64_t version = schema_version(pq, error);
    if (version < 0)
        return -1;
    for (; version < (int64_t)ARRAY_SIZE(migrations); version++)
        if (pq_run(pq, migrations[version], NULL, error) < 0 ||
            pq_run(pq, "INSERT INTO stint_migrations (version) VALUES ($1)",
                   PQ_PARAMETERS(pq_number(version + 1).text), error) < 0)
            return -1;
    return pq_run(pq, "COMMIT", NULL, error);
}

int database_open(struct pq *pq, const char *url, struct error *error)
{
    return pq_connect(pq, url, error) < 0 ? -1 : migrate(pq, error);
}

int database_visit(struct pq *pq, const json_t *policy, struct error *error)
{
    AUTO_BUF struct buf url = BUF(SECRET_MAX);
    return store_setup_read_database(policy, &url, error) < 0 || pq_connect(pq, url.data, error) < 0 ||
                   schema_version(pq, error) < 0
               ? -1
               : 0;
}

int database_lock(struct pq *pq, struct head *head, struct error *error)
{
    /* The clock is read after the wait for the lock. */
    json_auto_t *rows =
        pq_query(pq,
                 "BEGIN; SELECT FROM stint_head FOR UPDATE;"
                 "SELECT version, seq, prev, (extract(epoch FROM clock_timestamp()) * 1000)::bigint "
                 "FROM stint_head",
                 NULL, error);
    const json_t *row = json_array_get(rows, 0);
    if (!rows)
        return -1;
    if (!row) {
        pq_close(pq);
        return fail(error, "the database's table stint_head is empty; restore it from a backup");
    }
    *head = (struct head){
        .version = pq_integer(row, 0), .chain.seq = pq_integer(row, 1), .now_ms = pq_integer(row, 3)};
    (void)snprintf(head->chain.prev.hex, sizeof(head->chain.prev.hex), "%s", pq_text(row, 2));
    return 0;
}

int database_append(struct pq *pq, struct head *head, const char *run, json_t *records, struct buf *lines,
                    struct error *error)
{
    static const char sql[] = "WITH added AS ("
                              "  INSERT INTO stint_log (seq, request, line)"
                              "  SELECT $1::bigint + number, nullif(request, ''), line"
                              "  FROM unnest(string_to_array($2, E'\\n'), string_to_array($3, E'\\n'))"
                              "    WITH ORDINALITY AS given (request, line, number)"
                              "  WHERE line <> '') "
                              "UPDATE stint_head SET seq = $4, prev = $5";
    int64_t before = head->chain.seq;
    AUTO_BUF struct buf requests = BUF(AUDIT_BATCH_MAX);
    JSON_EACH (record, records) {
        const char *request = json_text_or(record, "request", "");
        buf_printf(&requests, "%s\n", text_made_of(request, TEXT_ALNUM "_") ? request : "");
        if (audit_stamp(&head->chain, run, json_text_at(record, "event"), record, lines) < 0) {
            pq_close(pq);
            return fail(error, "a record is too large, or is not text");
        }
    }
    if (lines->len == 0)
        return 0;
    return pq_run(pq, sql,
                  PQ_PARAMETERS(pq_number(before).text, requests.data, lines->data,
                                pq_number(head->chain.seq).text, head->chain.prev.hex),
                  error);
}

json_t *database_lines_after(struct pq *pq, int64_t seq, struct error *error)
{
    return pq_query(pq, "SELECT seq, line FROM stint_log WHERE seq > $1 ORDER BY seq LIMIT 500",
                    PQ_PARAMETERS(pq_number(seq).text), error);
}
