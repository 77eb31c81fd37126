/* The table stint_upkeep has a row for the latest checkpoint, and one for how far each destination has got.
 */
#include "broker/service/store/database_upkeep.h"

#include "broker/log/checkpoint.h"
#include "broker/log/forward.h"
#include "broker/log/keys.h"
#include "broker/log/sinks.h"
#include "broker/service/store/database.h"
#include "common/clock.h"

#include <string.h>

#define CHECKPOINT_TASK "checkpoint"
#define UPKEEP_LOCK "x'7374696e7475'::bigint" /* "stintu" */
#define PRUNED_AT_ONCE 100000
#define SENT_AT_ONCE (512 * KIB)
/* For one destination in one round, so that a busy log leaves time for the rest. */
#define DELIVERY_MS (10 * MS_PER_S)

struct round {
    struct pq *pq;
    const json_t *settings;
    const json_t *network;
    const char *run;
    int64_t forwarded; /* Every destination has the records up to this one. */
};

/* A list that is empty, or has a row of its number and its line. */
static json_t *read_task(struct pq *pq, const char *task, struct error *error)
{
    return pq_query(pq, "SELECT seq, line FROM stint_upkeep WHERE task = $1", PQ_PARAMETERS(task), error);
}

static int write_task(struct pq *pq, const char *task, int64_t seq, const char *line, struct error *error)
{
    return pq_run(pq,
                  "INSERT INTO stint_upkeep (task, seq, line) VALUES ($1, $2, $3) "
                  "ON CONFLICT (task) DO UPDATE SET seq = excluded.seq, line = excluded.line",
                  PQ_PARAMETERS(task, pq_number(seq).text, line), error);
}

/* Sends the first rows, and returns the number of the last record that went. */
static int64_t send_rows(const struct round *round, const json_t *destination, json_t *rows,
                         struct error *error)
{
    bool collector = json_object_get(destination, "url");
    AUTO_CLOSE int socket = collector ? -1 : system_log_open(destination, error);
    AUTO_BUF struct buf lines = BUF(SENT_AT_ONCE + AUDIT_LINE_MAX + 1);
    int64_t seq = -1;
    for (size_t i = 0; i < json_array_size(rows) && lines.len < SENT_AT_ONCE; i++) {
        const char *line = pq_text(json_array_get(rows, i), 1);
        json_auto_t *record = collector ? NULL : audit_parse(line, strlen(line));
        if (!collector &&
            (socket < 0 || (record && system_log_send(destination, socket, record, line, error) < 0)))
            return seq;
        buf_printf(&lines, "%s\n", line);
        seq = pq_integer(json_array_get(rows, i), 0);
    }
    return collector && collector_send(destination, round->network, &lines, error) < 0 ? -1 : seq;
}

static int deliver(struct round *round, const json_t *destination, int64_t *reached, struct error *error)
{
    struct digest task = forward_destination_id(destination);
    json_auto_t *cursor = read_task(round->pq, task.hex, error);
    if (!cursor)
        return -1;
    *reached = pq_integer(json_array_get(cursor, 0), 0);
    for (int64_t deadline = clock_elapsed_ms() + DELIVERY_MS; clock_elapsed_ms() < deadline;) {
        json_auto_t *rows = database_lines_after(round->pq, *reached, error);
        if (json_array_size(rows) == 0)
            return rows ? 0 : -1;
        int64_t sent = send_rows(round, destination, rows, error);
        if (sent < 0)
            return fail(error, "cannot forward the log to %s: %s", json_text_at(destination, "type"),
                        error->text);
        if (write_task(round->pq, task.hex, sent, "", error) < 0)
            return -1;
        *reached = sent;
    }
    return 0;
}

static int forward(struct round *round, struct error *error)
{
    int r = 0;
    round->forwarded = INT64_MAX;
    JSON_EACH (destination, json_object_get(round->settings, "forward")) {
        int64_t reached = 0;
        if (!round->pq->connection || deliver(round, destination, &reached, error) < 0)
            r = -1;
        round->forwarded = reached < round->forwarded ? reached : round->forwarded;
    }
    return r;
}

/* A row: how many records retention is to remove now, the last of them, and the log's last. */
static json_t *survey(const struct round *round, struct error *error)
{
    static const char sql[] =
        "SELECT count(*), max(seq), (SELECT seq FROM stint_head) "
        "FROM (SELECT seq, written FROM stint_log WHERE seq <= $1 ORDER BY seq LIMIT $2) AS oldest "
        "WHERE written < now() - make_interval(secs => $3)"
        "  AND (SELECT written FROM stint_log ORDER BY seq LIMIT 1) < now() - make_interval(secs => $3)";
    int64_t keep = json_number_at(round->settings, "keep");
    return pq_query(round->pq, sql,
                    PQ_PARAMETERS(pq_number(keep > 0 ? round->forwarded : 0).text,
                                  pq_number(PRUNED_AT_ONCE).text, pq_number(keep).text),
                    error);
}

static int append_one(const struct round *round, struct head *head, const char *event, json_t *fields,
                      struct buf *line, struct error *error)
{
    json_object_set_new(fields, "event", json_string(event));
    json_auto_t *records = json_pack("[o]", fields);
    buf_truncate(line, 0);
    return database_append(round->pq, head, round->run, records, line, error);
}

/* The checkpoint owns up to the removal of the records up to `pruned`, before any of them goes. */
static int sign(const struct round *round, const json_t *latest, int64_t pruned, struct error *error)
{
    AUTO_LOG_KEY EVP_PKEY *key = log_key_open(round->settings, error);
    AUTO_BUF struct buf line = BUF(AUDIT_LINE_MAX);
    struct head head;
    if (!key || database_lock(round->pq, &head, error) < 0)
        return -1;
    if (pruned > 0 && append_one(round, &head, "log.pruned",
                                 json_pack("{sI ss}", "up_to", (json_int_t)pruned, "keep",
                                           duration_format(json_number_at(round->settings, "keep")).text),
                                 &line, error) < 0)
        return -1;
    json_t *fields = checkpoint_sign(key, &head.chain, latest, pruned > 0 ? pruned + 1 : 0, error);
    if (!fields) {
        pq_close(round->pq);
        return -1;
    }
    if (append_one(round, &head, LOG_CHECKPOINT, fields, &line, error) < 0 ||
        write_task(round->pq, CHECKPOINT_TASK, head.chain.seq, line.data, error) < 0 ||
        pq_run(round->pq, "COMMIT", NULL, error) < 0)
        return -1;
    return pq_run(round->pq, "DELETE FROM stint_log WHERE seq <= $1", PQ_PARAMETERS(pq_number(pruned).text),
                  error);
}

static int sign_if_due(const struct round *round, bool now, struct error *error)
{
    json_auto_t *task = read_task(round->pq, CHECKPOINT_TASK, error);
    json_auto_t *surveyed = task ? survey(round, error) : NULL;
    if (!surveyed)
        return -1;
    const json_t *found = json_array_get(surveyed, 0);
    const char *line = pq_text(json_array_get(task, 0), 1);
    json_auto_t *latest = line ? audit_parse(line, strlen(line)) : NULL;
    time_t signed_at = 0;
    (void)clock_parse(json_text_or(latest, "time", ""), &signed_at);
    bool due = now || time(NULL) - signed_at >= log_checkpoint_every(round->settings) ||
               pq_integer(found, 0) == PRUNED_AT_ONCE;
    bool needed = pq_integer(found, 0) > 0 || pq_integer(found, 2) > json_number_at(latest, "seq");
    return due && needed ? sign(round, latest, pq_integer(found, 1), error) : 0;
}

int database_attend(struct pq *pq, const struct store_setup *setup, const char *run, bool now,
                    struct error *error)
{
    struct round round = {pq, json_object_get(setup->policy, "audit"), setup->network, run, 0};
    bool signs = json_object_get(round.settings, "key");
    if (!signs && json_array_size(json_object_get(round.settings, "forward")) == 0)
        return 0;
    if (!pq->connection && database_open(pq, setup->database.data, error) < 0)
        return -1;
    json_auto_t *turn = pq_query(pq, "SELECT pg_try_advisory_lock(" UPKEEP_LOCK ")::integer", NULL, error);
    if (pq_integer(json_array_get(turn, 0), 0) == 0)
        return turn ? 0 : -1;

    /* Each goes ahead whether or not the other failed. A last round also delivers its own checkpoint. */
    int r = forward(&round, error);
    if (signs && pq->connection && sign_if_due(&round, now, error) < 0)
        r = -1;
    if (r == 0 && now)
        r = forward(&round, error);
    return pq->connection && pq_run(pq, "SELECT pg_advisory_unlock(" UPKEEP_LOCK ")", NULL, error) < 0 ? -1
                                                                                                       : r;
}
