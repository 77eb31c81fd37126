#include "broker/service/store/pq.h"

#include "common/clock.h"
#include "common/text.h"
#include "providers/library.h"

#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#define LIBRARY "libpq.so.5"
#define PATIENCE_MS (15 * MS_PER_S)

#define FUNCTIONS(each)                                                                                      \
    each(PQconninfoParse) each(PQconninfoFree) each(PQconnectdbParams) each(PQstatus) each(PQfinish)         \
        each(PQerrorMessage) each(PQparameterStatus) each(PQsetNoticeProcessor) each(PQsetnonblocking)       \
            each(PQsocket) each(PQsendQuery) each(PQsendQueryParams) each(PQflush) each(PQconsumeInput)      \
                each(PQisBusy) each(PQgetResult) each(PQresultStatus) each(PQresultErrorField)               \
                    each(PQntuples) each(PQnfields) each(PQgetisnull) each(PQgetvalue) each(PQclear)

static struct {
    FUNCTIONS(LIBRARY_MEMBER)
    bool loaded;
} lib;

/*
 * A replica that hangs with the lock must not hold up the others for long, and a commit must mean the disk,
 * even on a server whose default says otherwise.
 */
static const char session[] = "SET idle_in_transaction_session_timeout = '10s';"
                              "SET statement_timeout = '15s';"
                              "SET default_transaction_isolation = 'read committed';"
                              "SELECT set_config('synchronous_commit', 'on', false) WHERE "
                              "current_setting('synchronous_commit') = 'off'";

static void load_once(void)
{
    struct library library = library_open(LIBRARY);
    FUNCTIONS(LIBRARY_FIND)
    lib.loaded = library.whole;
}

static void ignore_notice(UNUSED void *data, UNUSED const char *message)
{
}

void pq_close(struct pq *pq)
{
    if (pq->connection)
        lib.PQfinish(TAKE(pq->connection));
}

static int give_up(struct pq *pq, const char *cause, struct error *error)
{
    error_set(error, "cannot use the database: %.*s", (int)strcspn(cause, "\n"), cause);
    pq_close(pq);
    return -1;
}

/* libpq's own complaint would quote the URL. It takes what follows a stray "@" in a password for the host. */
static bool is_well_formed(const char *url)
{
    PQconninfoOption *options = lib.PQconninfoParse(url, NULL);
    bool sound = options;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (text_equal(option->keyword, "host") && option->val && strchr(option->val, '@'))
            sound = false;
        else if (text_equal(option->keyword, "port") && option->val && option->val[0])
            sound = sound && text_made_of(option->val, TEXT_DIGITS ",");
    lib.PQconninfoFree(options);
    return sound;
}

int pq_connect(struct pq *pq, const char *url, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    pq->hopeless = true;
    if (!lib.loaded)
        return fail(error, "cannot load " LIBRARY "; install libpq5, or remove service.database");
    if (!is_well_formed(url))
        return fail(
            error,
            "service.database refers to no PostgreSQL URL; write postgresql://USER:PASSWORD@HOST/NAME, "
            "with the password percent-encoded");
    pq->hopeless = false;

    /* The URL may override what comes before it. */
    static const char *const keys[] = {"connect_timeout", "fallback_application_name", "target_session_attrs",
                                       "dbname",          "client_encoding",           NULL};
    pq->connection = lib.PQconnectdbParams(keys, PQ_PARAMETERS("5", "stint", "read-write", url, "UTF8"), 1);
    if (lib.PQstatus(pq->connection) != CONNECTION_OK || lib.PQsetnonblocking(pq->connection, 1) < 0)
        return give_up(pq, lib.PQerrorMessage(pq->connection), error);
    lib.PQsetNoticeProcessor(pq->connection, ignore_notice, NULL);
    pq->hopeless = !text_equal(lib.PQparameterStatus(pq->connection, "server_encoding"), "UTF8");
    if (pq->hopeless)
        return give_up(pq, "its encoding is not UTF8; create one that has it", error);
    return pq_run(pq, session, NULL, error);
}

/* libpq's own waiting has no deadline. */
static int await_result(struct pq *pq, int64_t deadline, struct error *error)
{
    for (;;) {
        int unsent = lib.PQflush(pq->connection);
        if (unsent == 0 && !lib.PQisBusy(pq->connection))
            return 0;
        struct pollfd watched = {.fd = lib.PQsocket(pq->connection),
                                 .events = unsent ? POLLIN | POLLOUT : POLLIN};
        int64_t left = deadline - clock_elapsed_ms();
        if (unsent >= 0 && (left <= 0 || poll(&watched, 1, (int)left) == 0))
            return give_up(pq, "it does not answer", error);
        if (unsent < 0 || !lib.PQconsumeInput(pq->connection))
            return give_up(pq, lib.PQerrorMessage(pq->connection), error);
    }
}

static json_t *rows_of(const PGresult *result)
{
    json_t *rows = json_array();
    for (int i = 0; i < lib.PQntuples(result); i++) {
        json_t *row = json_array();
        for (int j = 0; j < lib.PQnfields(result); j++)
            json_array_append_new(
                row, lib.PQgetisnull(result, i, j) ? json_null() : json_bytes(lib.PQgetvalue(result, i, j)));
        json_array_append_new(rows, row);
    }
    return rows;
}

static void clear_result(PGresult **result)
{
    lib.PQclear(*result);
}

static int send_query(struct pq *pq, const char *sql, const char *const *parameters, struct error *error)
{
    int count = 0;
    while (parameters && parameters[count])
        count++;
    int sent = parameters ? lib.PQsendQueryParams(pq->connection, sql, count, NULL, parameters, NULL, NULL, 0)
                          : lib.PQsendQuery(pq->connection, sql);
    return sent ? 0 : give_up(pq, lib.PQerrorMessage(pq->connection), error);
}

json_t *pq_query(struct pq *pq, const char *sql, const char *const *parameters, struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + PATIENCE_MS;
    json_auto_t *rows = json_array();
    if (send_query(pq, sql, parameters, error) < 0)
        return NULL;
    while (await_result(pq, deadline, error) == 0) {
        CLEANUP(clear_result) PGresult *result = lib.PQgetResult(pq->connection);
        if (!result)
            return TAKE(rows);
        ExecStatusType status = lib.PQresultStatus(result);
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
            const char *cause = lib.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
            (void)give_up(pq, cause ? cause : lib.PQerrorMessage(pq->connection), error);
            break;
        }
        json_decref(rows);
        rows = rows_of(result);
    }
    return NULL;
}
