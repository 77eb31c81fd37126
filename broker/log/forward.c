#include "broker/log/forward.h"

#include "broker/log/sinks.h"
#include "common/audit.h"
#include "common/clock.h"
#include "common/endpoint.h"
#include "common/io.h"
#include "common/log_files.h"
#include "common/log_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define CURSOR_VERSION 1
#define LOCK_WAIT_MS (60 * MS_PER_S)
/* A batch is sent once it is this large, which leaves it under the 1 MiB that many servers take. */
#define BATCH_SIZE (512 * KIB)

/* The last record that went out, and where its line starts. */
struct cursor {
    int64_t seq;
    off_t offset;
    struct digest line;
};

struct delivery {
    const char *log;
    const json_t *destination, *network;
    int socket;
    struct buf batch;
    size_t batched;       /* Records since the cursor was stored. */
    struct cursor cursor; /* With those. */
    size_t sent;
};

static void delivery_clear(struct delivery *delivery)
{
    close_fd(&delivery->socket);
    buf_clear(&delivery->batch);
}

struct digest forward_destination_id(const json_t *destination)
{
    AUTO_FREE char *address =
        xasprintf("%s %s", json_text_at(destination, "type"),
                  json_text_or(destination, "url", json_text_at(destination, "socket")));
    return digest_of_text(address);
}

static char *cursor_path(const char *log, const json_t *destination, const char *suffix)
{
    AUTO_FREE char *name = xasprintf("forwarded-%.16s%s", forward_destination_id(destination).hex, suffix);
    return log_file(log, name);
}

/* One that cannot be read is at the start: better twice than never. */
static struct cursor read_cursor(const char *log, const json_t *destination)
{
    AUTO_FREE char *path = cursor_path(log, destination, ".json");
    json_auto_t *stored = json_read_file(AT_FDCWD, path, KIB);
    struct cursor cursor = {json_number_at(stored, "seq"), json_number_at(stored, "offset"), {""}};
    (void)snprintf(cursor.line.hex, sizeof(cursor.line.hex), "%s", json_text_or(stored, "sha256", ""));
    return json_number_at(stored, "v") == CURSOR_VERSION ? cursor : (struct cursor){0};
}

/* If the cursor's line is not there, retention has removed it or the log was replaced. All that is left goes.
 */
static int resume(struct log_reader *reader, const char *log, const struct cursor *cursor,
                  struct error *error)
{
    if (cursor->seq > 0 && log_open_at(reader, log, cursor->seq, cursor->offset, error) == 0 &&
        log_next(reader) && strcmp(digest_of(reader->line.data, reader->line.len).hex, cursor->line.hex) == 0)
        return 0;
    log_close(reader);
    return log_open(reader, log, error);
}

static int store_cursor(struct delivery *delivery, struct error *error)
{
    const struct cursor *cursor = &delivery->cursor;
    AUTO_FREE char *path = cursor_path(delivery->log, delivery->destination, ".json");
    json_auto_t *stored = json_pack("{si sI sI ss}", "v", CURSOR_VERSION, "seq", (json_int_t)cursor->seq,
                                    "offset", (json_int_t)cursor->offset, "sha256", cursor->line.hex);
    return json_write_file(AT_FDCWD, path, stored) < 0 ? fail_errno(error, "cannot write %s", path) : 0;
}

static int flush(struct delivery *delivery, struct error *error)
{
    if (delivery->batched == 0)
        return 0;
    if (json_object_get(delivery->destination, "url") &&
        collector_send(delivery->destination, delivery->network, &delivery->batch, error) < 0)
        return -1;
    delivery->sent += delivery->batched;
    delivery->batched = 0;
    buf_truncate(&delivery->batch, 0);
    return store_cursor(delivery, error);
}

static int send_locally(struct delivery *delivery, const json_t *record, const char *line,
                        struct error *error)
{
    if (delivery->socket < 0)
        delivery->socket = system_log_open(delivery->destination, error);
    if (delivery->socket >= 0 &&
        system_log_send(delivery->destination, delivery->socket, record, line, error) == 0)
        return 0;
    struct error ignored;
    (void)flush(delivery, &ignored);
    return -1;
}

static int add(struct delivery *delivery, const struct log_reader *reader, const json_t *record,
               struct error *error)
{
    const struct buf *line = &reader->line;
    if (!json_object_get(delivery->destination, "url") &&
        send_locally(delivery, record, line->data, error) < 0)
        return -1;
    buf_add(&delivery->batch, line->data, line->len);
    buf_add_char(&delivery->batch, '\n');
    delivery->batched++;
    delivery->cursor =
        (struct cursor){json_number_at(record, "seq"), reader->offset, digest_of(line->data, line->len)};
    return delivery->batch.len < BATCH_SIZE ? 0 : flush(delivery, error);
}

/* A delivery stops at the records that came after it began, so that a busy log cannot hold it for ever. */
static bool is_since(const json_t *record, time_t began)
{
    time_t written = 0;
    return clock_parse(json_text_at(record, "time"), &written) == 0 && written > began &&
           written <= time(NULL);
}

static int deliver(struct delivery *delivery, struct error *error)
{
    AUTO_CLOSE int folder = log_folder_open(delivery->log, "", error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *path = cursor_path(delivery->log, delivery->destination, ".lock");
    AUTO_CLOSE int lock = open_no_links(AT_FDCWD, path, O_RDWR | O_CREAT, 0600);
    if (lock < 0 || log_lock(lock, LOCK_WAIT_MS) < 0)
        return errno == EWOULDBLOCK ? fail(error, "another process is still delivering to it; try again")
                                    : fail_errno(error, "cannot lock %s", path);

    AUTO_READER struct log_reader reader = {0};
    delivery->cursor = read_cursor(delivery->log, delivery->destination);
    if (resume(&reader, delivery->log, &delivery->cursor, error) < 0)
        return errno == ENOENT ? 0 : -1;
    time_t began = time(NULL);
    for (;;) {
        json_auto_t *record = log_next_record(&reader, NULL);
        if (record && add(delivery, &reader, record, error) < 0)
            return -1;
        if (!record || is_since(record, began))
            return flush(delivery, error) < 0 ? -1 : log_check(&reader, error);
    }
}

/* A URL's path may be a secret. */
static char *name_of(const json_t *destination)
{
    struct endpoint host;
    const char *path = NULL;
    if (endpoint_from_url(json_text_or(destination, "url", ""), &host, &path) == 0)
        return xasprintf("the collector %s", endpoint_format(&host, PORT_HTTPS).text);
    return xasprintf("%s at %s", json_text_at(destination, "type"), json_text_at(destination, "socket"));
}

int forward_all(const json_t *settings, const json_t *network, FILE *out, struct error *error)
{
    AUTO_BUF struct buf problems = BUF(64 * KIB);
    JSON_EACH (destination, json_object_get(settings, "forward")) {
        CLEANUP(delivery_clear)
        struct delivery delivery = {.log = json_text_at(settings, "path"),
                                    .destination = destination,
                                    .network = network,
                                    .socket = -1,
                                    .batch = BUF(BATCH_SIZE + AUDIT_LINE_MAX + 1)};
        AUTO_FREE char *name = name_of(destination);
        struct error problem;
        if (deliver(&delivery, &problem) < 0)
            buf_printf(&problems, "%scannot forward the log to %s: %s", problems.len ? "; " : "", name,
                       problem.text);
        else if (out)
            (void)fprintf(out, "%s has all up to record %" PRId64 "; %zu sent now\n", name,
                          delivery.cursor.seq, delivery.sent);
    }
    return problems.len > 0 ? fail(error, "%s", problems.data) : 0;
}

int64_t forward_reached(const json_t *settings)
{
    int64_t reached = INT64_MAX;
    JSON_EACH (destination, json_object_get(settings, "forward")) {
        int64_t seq = read_cursor(json_text_at(settings, "path"), destination).seq;
        reached = seq < reached ? seq : reached;
    }
    return reached;
}
