#include "common/audit.h"

#include "common/clock.h"
#include "common/digest.h"
#include "common/io.h"
#include "common/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_WAIT_MS (20 * MS_PER_S)
#define TORN_LINES_MAX 16
#define RECORD_START "{\"v\":"

/* The end of the chain. */
struct tail {
    int64_t seq;
    struct digest prev;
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
    *tail = (struct tail){.prev = {AUDIT_FIRST_PREV}, .whole = {AUDIT_FIRST_PREV}};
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
            tail->prev = digest_of(line.data, line.len);
        json_auto_t *record = audit_parse(line.data, line.len);
        if (record) {
            tail->seq = json_number_at(record, "seq");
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

static int add_record(struct buf *out, struct tail *tail, const char *run, const char *event, json_t *fields)
{
    json_auto_t *record =
        json_pack("{si sI ss ss ss ss}", "v", AUDIT_VERSION, "seq", (json_int_t)++tail->seq, "time",
                  clock_format(time(NULL)).text, "prev", tail->prev.hex, "run", run, "event", event);
    size_t start = out->len;
    if (json_object_update_missing(record, fields) < 0 || json_add_line(out, record) < 0)
        return -1;
    tail->prev = digest_of(out->data + start, out->len - start - 1);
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

/* Polls, because a blocking flock could not give up on a holder that has been stopped. */
static int lock_log(int fd)
{
    int64_t deadline = clock_elapsed_ms() + LOCK_WAIT_MS;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_elapsed_ms() > deadline)
            return -1;
        usleep(500);
    }
    return 0;
}

static int append(int fd, const struct audit *audit, const char *event, json_t *fields, struct error *error)
{
    struct stat st;
    if (lock_log(fd) < 0)
        return fail_errno(error, "another process holds its lock");
    if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || st.st_uid != geteuid())
        return fail(error, "it is not a regular file of yours");
    struct tail tail;
    if (read_tail(fd, st.st_size, &tail) < 0)
        return fail(error, "it does not end like a log of stint's");

    if ((st.st_mode & 077) && fchmod(fd, 0600) < 0)
        return fail_errno(error, "cannot make it private");

    AUTO_BUF struct buf out = BUF(AUDIT_LINE_MAX);
    if (tail.needs_newline)
        buf_add_char(&out, '\n');
    json_auto_t *torn = json_pack("{si ss}", "lines", tail.torn_lines, "prev_record", tail.whole.hex);
    if ((tail.torn_lines > 0 && add_record(&out, &tail, audit->run, AUDIT_TORN, torn) < 0) ||
        add_record(&out, &tail, audit->run, event, fields) < 0)
        return fail(error, "the %s record is too large, or is not text", event);
    if (write_all(fd, out.data, out.len) == 0)
        return 0;
    error_set(error, "%s", strerror(errno));
    return ftruncate(fd, st.st_size) < 0 ? fail(error, "%s, and its last line is torn", error->text) : -1;
}

int audit_append(const struct audit *audit, const char *event, json_t *fields,
                 enum audit_durability durability, struct error *error)
{
    json_auto_t *owned = fields;
    AUTO_CLOSE int fd = open_log(audit->path);
    int r = fd < 0 ? fail(error, "%s", strerror(errno)) : append(fd, audit, event, owned, error);
    /* Other runs need not wait for this one's disk. */
    if (fd >= 0)
        (void)flock(fd, LOCK_UN);
    if (r == 0 && durability == AUDIT_ON_DISK && fdatasync(fd) < 0)
        r = fail(error, "%s", strerror(errno));
    if (r < 0)
        return fail(error, "cannot write the log %s: %s; mend that, or set audit.path", audit->path,
                    error->text);
    return 0;
}
