#include "common/audit.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/log_files.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_WAIT_MS (20 * MS_PER_S)
#define TORN_LINES_MAX 16
#define RECORD_START "{\"v\":"

/* The end of a file. */
struct tail {
    struct audit_chain chain;
    struct digest whole; /* Of the last line that is a record. */
    bool needs_newline;
    int torn_lines;
};

json_t *audit_parse(const char *line, size_t len)
{
    json_auto_t *record = json_parse_object(line, len);
    bool whole = json_number_at(record, "v") > 0 && json_number_at(record, "seq") > 0 &&
                 json_number_at(record, "seq") < INT64_MAX - 2 && json_text_at(record, "prev") &&
                 json_text_at(record, "time") && json_text_at(record, "run") && json_text_at(record, "event");
    return whole ? TAKE(record) : NULL;
}

/* Reads the line that ends at `end`, not counting its newline. Returns where it starts, or -1. */
static off_t read_line_before(int fd, off_t end, struct buf *line)
{
    for (size_t window = 8 * KIB; window <= 2 * AUDIT_LINE_MAX; window *= 16) {
        size_t len = (off_t)window < end ? window : (size_t)end;
        AUTO_FREE char *block = xreallocarray(NULL, len, 1);
        if (pread(fd, block, len, end - (off_t)len) != (ssize_t)len)
            return -1;
        const char *newline = memrchr(block, '\n', len);
        if (!newline && (off_t)len < end)
            continue;
        const char *start = newline ? newline + 1 : block;
        return buf_add(line, start, len - (size_t)(start - block)) < 0 ? -1 : end - (off_t)line->len;
    }
    return -1;
}

static int read_tail(int fd, off_t size, struct tail *tail)
{
    *tail = (struct tail){.chain = AUDIT_CHAIN_EMPTY, .whole = {AUDIT_FIRST_PREV}};
    char last = '\n';
    if (size > 0 && pread(fd, &last, 1, size - 1) != 1)
        return -1;
    tail->needs_newline = last != '\n';

    for (off_t end = size - !tail->needs_newline; end >= 0; tail->torn_lines++) {
        AUTO_BUF struct buf line = BUF(AUDIT_LINE_MAX);
        off_t start = read_line_before(fd, end, &line);
        if (start < 0 || tail->torn_lines > TORN_LINES_MAX)
            return -1;
        if (tail->torn_lines == 0)
            tail->chain.prev = digest_of(line.data, line.len);
        json_auto_t *record = audit_parse(line.data, line.len);
        if (record) {
            tail->chain.seq = json_number_at(record, "seq");
            tail->whole = digest_of(line.data, line.len);
            break;
        }
        /* A file that does not even start like a log is somebody else's. A crash can leave zeros. */
        if (start == 0 && buf_text(&line)[0] &&
            strncmp(line.data, RECORD_START, strnlen(line.data, strlen(RECORD_START))) != 0)
            return -1;
        end = start - 1;
    }
    return 0;
}

/* A new file goes on where the newest rotated one ended. */
static int read_rotated_tail(const char *log, struct tail *tail)
{
    int64_t newest = log_rotated_newest(log);
    if (newest <= 0)
        return newest < 0 ? -1 : read_tail(-1, 0, tail);
    AUTO_FREE char *path = log_rotated_path(log, newest);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat st;
    return fd < 0 || fstat(fd, &st) < 0 ? -1 : read_tail(fd, st.st_size, tail);
}

static int read_end(const char *log, int fd, off_t size, struct tail *tail)
{
    if (read_tail(fd, size, tail) < 0)
        return -1;
    struct tail earlier;
    if (tail->chain.seq > 0)
        return 0;
    if (read_rotated_tail(log, &earlier) < 0)
        return -1;
    tail->chain.seq = earlier.chain.seq;
    tail->whole = earlier.whole;
    if (tail->torn_lines == 0)
        tail->chain.prev = earlier.chain.prev;
    tail->torn_lines += earlier.torn_lines;
    return 0;
}

static int add_stamp(const struct audit_chain *chain, const char *run, const char *event, struct buf *out)
{
    buf_printf(out,
               RECORD_START "%d,\"seq\":%" PRId64 ",\"time\":\"%s\",\"prev\":\"%s\",\"run\":", AUDIT_VERSION,
               chain->seq + 1, clock_format(time(NULL)).text, chain->prev.hex);
    return json_add_text(out, run) < 0 || buf_add_text(out, ",\"event\":") < 0 ? -1
                                                                               : json_add_text(out, event);
}

/* No field can take the place of one of the stamp's. */
static int add_fields(json_t *fields, struct buf *out)
{
    static const char *const stamped[] = {"v", "seq", "time", "prev", "run", "event", NULL};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (fields, key, value)
        if (!text_in(key, stamped) && json_add_member(out, key, value) < 0)
            return -1;
    return json_is_object(fields) ? buf_add_text(out, "}\n") : -1;
}

int audit_stamp(struct audit_chain *chain, const char *run, const char *event, json_t *fields,
                struct buf *out)
{
    size_t start = out->len;
    if (add_stamp(chain, run, event, out) < 0 || add_fields(fields, out) < 0 ||
        out->len - start > AUDIT_LINE_MAX) {
        buf_truncate(out, start);
        return -1;
    }
    *chain = (struct audit_chain){chain->seq + 1, digest_of(out->data + start, out->len - start - 1)};
    return 0;
}

static int open_log(const char *path)
{
    int flags = O_RDWR | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = open(path, flags);
    if (fd >= 0 || errno != ENOENT)
        return fd;

    AUTO_FREE char *real = path_resolved(path);
    AUTO_FREE char *parent = path_parent(real);
    AUTO_CLOSE int made = open_made_folder(AT_FDCWD, parent, 0700);
    AUTO_CLOSE int folder = made < 0 ? -1 : openat(made, ".", O_RDONLY | O_CLOEXEC);
    fd = folder < 0 ? -1 : openat(folder, path_name(real), flags | O_CREAT | O_NOFOLLOW, 0600);
    /* A synced record is on disk only if its file's name is. */
    if (fd >= 0)
        (void)fsync(folder);
    return fd;
}

static int cannot_write(const struct audit_writer *writer, const char *cause, struct error *error)
{
    return fail(error, "cannot write the log %s: %s; mend that, or set audit.path", writer->audit->path,
                cause);
}

/* The file may be rotated away while this waits for its lock. */
static int open_locked(struct audit_writer *writer, struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + LOCK_WAIT_MS;
    do {
        close_fd(&writer->fd);
        writer->fd = open_log(writer->audit->path);
        if (writer->fd < 0)
            return cannot_write(writer, strerror(errno), error);
        if (clock_elapsed_ms() > deadline || log_lock(writer->fd, writer->impatient ? 0 : LOCK_WAIT_MS) < 0)
            return cannot_write(writer, "another process holds its lock", error);
    } while (!log_is_at(writer->fd, writer->audit->path));
    return 0;
}

int audit_lock(struct audit_writer *writer, struct error *error)
{
    struct stat st;
    struct tail tail;
    if (open_locked(writer, error) < 0)
        return -1;
    if (fstat(writer->fd, &st) < 0 || !S_ISREG(st.st_mode) || st.st_uid != geteuid())
        return cannot_write(writer, "it is not a regular file of yours", error);
    if (read_end(writer->audit->path, writer->fd, st.st_size, &tail) < 0)
        return cannot_write(writer, "it does not end like a log of stint's", error);
    if ((st.st_mode & 077) && fchmod(writer->fd, 0600) < 0)
        return cannot_write(writer, "it cannot be made private", error);

    writer->size = st.st_size;
    writer->chain = tail.chain;
    if (tail.needs_newline)
        buf_add_char(&writer->pending, '\n');
    if (tail.torn_lines == 0)
        return 0;
    return audit_add(writer, AUDIT_TORN,
                     json_pack("{si ss}", "lines", tail.torn_lines, "prev_record", tail.whole.hex), error);
}

static int add(struct audit_writer *writer, const char *run, const char *event, json_t *fields,
               struct error *error)
{
    if (audit_stamp(&writer->chain, run, event, fields, &writer->pending) == 0)
        return 0;
    AUTO_FREE char *cause = xasprintf("the %s record is too large, or is not text", event ? event : "next");
    return cannot_write(writer, cause, error);
}

int audit_add(struct audit_writer *writer, const char *event, json_t *fields, struct error *error)
{
    json_auto_t *owned = fields;
    return add(writer, writer->audit->run, event, owned, error);
}

static int sync_log(const struct audit_writer *writer, enum audit_durability durability, struct error *error)
{
    return durability == AUDIT_ON_DISK && fdatasync(writer->fd) < 0
               ? cannot_write(writer, strerror(errno), error)
               : 0;
}

int audit_commit(struct audit_writer *writer, enum audit_durability durability, struct error *error)
{
    if (write_all(writer->fd, writer->pending.data, writer->pending.len) < 0) {
        error_set(error, "%s", strerror(errno));
        if (ftruncate(writer->fd, writer->size) < 0)
            error_set(error, "%s, and its last line is torn", error->text);
        return cannot_write(writer, error->text, error);
    }
    writer->size += (off_t)writer->pending.len;
    buf_truncate(&writer->pending, 0);
    return sync_log(writer, durability, error);
}

void audit_release(struct audit_writer *writer)
{
    /* Closing would not unlock it while a fork of this process has a copy. */
    if (writer->fd >= 0)
        (void)flock(writer->fd, LOCK_UN);
    close_fd(&writer->fd);
    buf_clear(&writer->pending);
}

static int finish(struct audit_writer *writer, enum audit_durability durability, struct error *error)
{
    if (audit_commit(writer, AUDIT_WRITTEN, error) < 0)
        return -1;
    /* Other runs need not wait for this one's disk. */
    (void)flock(writer->fd, LOCK_UN);
    return sync_log(writer, durability, error);
}

int audit_append(const struct audit *audit, const char *event, json_t *fields,
                 enum audit_durability durability, struct error *error)
{
    json_auto_t *owned = fields;
    AUTO_WRITER struct audit_writer writer = AUDIT_WRITER(audit);
    if (audit_lock(&writer, error) < 0 || add(&writer, audit->run, event, owned, error) < 0)
        return -1;
    return finish(&writer, durability, error);
}

int audit_append_batch(const struct audit *audit, json_t *records, enum audit_durability durability,
                       struct error *error)
{
    json_auto_t *owned = records;
    AUTO_WRITER struct audit_writer writer = AUDIT_WRITER(audit);
    writer.impatient = durability == AUDIT_AT_ONCE;
    if (json_array_size(owned) == 0)
        return 0;
    if (audit_lock(&writer, error) < 0)
        return -1;
    JSON_EACH (record, owned)
        if (add(&writer, json_text_or(record, "run", audit->run), json_text_at(record, "event"), record,
                error) < 0)
            return -1;
    return finish(&writer, durability, error);
}

char *audit_run_folder(const struct audit *audit)
{
    AUTO_FREE char *runs = log_runs_folder(audit->path);
    return path_join(runs, audit->run);
}

int audit_run_folder_open(const struct audit *audit, struct error *error)
{
    AUTO_FREE char *path = audit_run_folder(audit);
    int fd = open_made_folder(AT_FDCWD, path, 0700);
    return fd < 0 ? fail_errno(error, "cannot make the run's folder %s", path) : fd;
}
