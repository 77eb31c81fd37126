#include "broker/service/store/history.h"

#include "broker/service/store/database.h"
#include "common/log_reader.h"
#include "common/policy/policy.h"
#include "common/text.h"

#include <string.h>

static void add_if_about(json_t *records, const char *line, const char *request_id)
{
    json_auto_t *record = strstr(line, request_id) ? audit_parse(line, strlen(line)) : NULL;
    if (text_equal(json_text_at(record, "request"), request_id))
        json_array_append(records, record);
}

json_t *store_find_records(const json_t *policy, const char *request_id, struct error *error)
{
    json_auto_t *records = json_array();
    if (policy_get(policy, "service", "database")) {
        AUTO_PQ struct pq pq = {0};
        json_auto_t *rows = database_visit(&pq, policy, error) < 0
                                ? NULL
                                : pq_query(&pq, "SELECT line FROM stint_log WHERE request = $1 ORDER BY seq",
                                           PQ_PARAMETERS(request_id), error);
        JSON_EACH (row, rows)
            add_if_about(records, pq_text(row, 0), request_id);
        return rows ? TAKE(records) : NULL;
    }
    AUTO_READER struct log_reader reader = {0};
    if (log_open(&reader, policy_log_path(policy), error) < 0)
        return NULL;
    while (log_next(&reader))
        add_if_about(records, buf_text(&reader.line), request_id);
    return log_check(&reader, error) < 0 ? NULL : TAKE(records);
}

static int export_files(const json_t *policy, int64_t after, FILE *out, struct error *error)
{
    AUTO_READER struct log_reader reader = {0};
    if (log_open(&reader, policy_log_path(policy), error) < 0)
        return -1;
    for (bool reached = after == 0; log_next(&reader);) {
        json_auto_t *record = reached ? NULL : audit_parse(buf_text(&reader.line), reader.line.len);
        reached = reached || json_number_at(record, "seq") > after;
        if (reached && (fwrite(buf_text(&reader.line), 1, reader.line.len, out) != reader.line.len ||
                        fputc('\n', out) < 0))
            return fail_errno(error, "cannot write the log");
    }
    return log_check(&reader, error);
}

/* It stops at the end that the log had when it began, which a busy service would otherwise keep moving. */
static int export_database(const json_t *policy, int64_t after, FILE *out, struct error *error)
{
    AUTO_PQ struct pq pq = {0};
    json_auto_t *head = database_visit(&pq, policy, error) < 0
                            ? NULL
                            : pq_query(&pq, "SELECT seq FROM stint_head", NULL, error);
    if (!head)
        return -1;
    for (int64_t last = pq_integer(json_array_get(head, 0), 0); after < last;) {
        json_auto_t *rows = database_lines_after(&pq, after, error);
        if (json_array_size(rows) == 0)
            return rows
                       ? fail(
                             error,
                             "the log's last records are missing from the database; compare it with a backup")
                       : -1;
        JSON_EACH (row, rows) {
            after = pq_integer(row, 0);
            if (fprintf(out, "%s\n", pq_text(row, 1)) < 0)
                return fail_errno(error, "cannot write the log");
        }
    }
    return 0;
}

int store_export(const json_t *policy, int64_t after, FILE *out, struct error *error)
{
    int r = policy_get(policy, "service", "database") ? export_database(policy, after, out, error)
                                                      : export_files(policy, after, out, error);
    return r == 0 && fflush(out) != 0 ? fail_errno(error, "cannot write the log") : r;
}
