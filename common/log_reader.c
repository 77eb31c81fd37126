#include "common/log_reader.h"

#include "common/audit.h"
#include "common/log_files.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLOCK_SIZE (64 * KIB)

static void begin(struct log_reader *reader, const char *log)
{
    *reader = (struct log_reader){
        .line = BUF(AUDIT_LINE_MAX), .finished = true, .log = log, .fd = -1, .block = xcalloc(1, BLOCK_SIZE)};
}

static void use_file(struct log_reader *reader, int fd, const char *path, bool rotated)
{
    close_fd(&reader->fd);
    free(reader->file);
    reader->fd = fd;
    reader->file = xstrdup(path);
    reader->rotated = rotated;
    reader->number = 0;
    reader->consumed = 0;
}

/* -1 with errno, which is ENOENT if there is no further file. */
static int open_next(struct log_reader *reader)
{
    for (;;) {
        /* Before the listing: if it is rotated in between, the listing has it. */
        AUTO_CLOSE int live = open(reader->log, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        int live_errno = errno;
        int64_t next = log_rotated_after(reader->log, reader->after);
        if (next == 0 && live >= 0) {
            use_file(reader, take_fd(&live), reader->log, false);
            return 0;
        }
        if (next <= 0) {
            errno = next == 0 ? live_errno : errno;
            return -1;
        }
        reader->after = next;
        AUTO_FREE char *path = log_rotated_path(reader->log, next);
        if (log_is_at(reader->fd, path))
            continue;
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd >= 0)
            use_file(reader, fd, path, true);
        if (fd >= 0 || errno != ENOENT)
            return fd < 0 ? -1 : 0;
    }
}

int log_open_at(struct log_reader *reader, const char *log, int64_t seq, off_t offset, struct error *error)
{
    begin(reader, log);
    reader->after = seq > 0 ? seq - 1 : 0;
    if (open_next(reader) < 0 || (offset > 0 && lseek(reader->fd, offset, SEEK_SET) < 0))
        return fail_errno(error, "cannot read the log %s", log);
    reader->consumed = offset;
    return 0;
}

int log_open(struct log_reader *reader, const char *log, struct error *error)
{
    return log_open_at(reader, log, 0, 0, error);
}

int log_open_file(struct log_reader *reader, const char *path, struct error *error)
{
    begin(reader, NULL);
    int fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    use_file(reader, fd, path, true);
    return 0;
}

static bool read_block(struct log_reader *reader)
{
    ssize_t n = TEMP_FAILURE_RETRY(read(reader->fd, reader->block, BLOCK_SIZE));
    if (n < 0)
        reader->failure = errno;
    reader->block_at = 0;
    reader->block_len = n < 0 ? 0 : (size_t)n;
    return n > 0;
}

/* False at the end of the open file. */
static bool fill(struct log_reader *reader)
{
    if (reader->block_at < reader->block_len || read_block(reader))
        return true;
    if (reader->rotated || log_is_at(reader->fd, reader->log))
        return false;
    /* It may have grown between that read and its rotation. */
    reader->rotated = true;
    return read_block(reader);
}

static bool take_line(struct log_reader *reader)
{
    while (fill(reader)) {
        const char *start = reader->block + reader->block_at;
        size_t left = reader->block_len - reader->block_at;
        const char *newline = memchr(start, '\n', left);
        size_t len = newline ? (size_t)(newline - start) : left;
        buf_add(&reader->line, start, len);
        reader->block_at += len + (newline != NULL);
        reader->consumed += (off_t)len + (newline != NULL);
        if (newline)
            return true;
    }
    return false;
}

bool log_next(struct log_reader *reader)
{
    if (!reader->file)
        return false;
    if (reader->finished) {
        buf_truncate(&reader->line, 0);
        reader->line.full = false;
        reader->number++;
        reader->offset = reader->consumed;
    }
    while (!(reader->finished = take_line(reader)) && reader->log && reader->rotated && !reader->failure) {
        /* Nothing will be added to a rotated file's last line. */
        reader->finished = reader->line.len > 0;
        if (reader->finished)
            break;
        if (open_next(reader) < 0) {
            reader->failure = errno == ENOENT ? 0 : errno;
            break;
        }
        reader->number = 1;
        reader->offset = 0;
    }
    return reader->finished;
}

/* The next record on a line that holds the text. */
static json_t *next_holding(struct log_reader *reader, const char *text)
{
    json_t *record = NULL;
    while (!record && log_next(reader))
        if (!reader->line.full && strstr(buf_text(&reader->line), text))
            record = audit_parse(reader->line.data, reader->line.len);
    return record;
}

json_t *log_next_record(struct log_reader *reader, const char *run)
{
    for (;;) {
        json_auto_t *record = next_holding(reader, run ? run : "");
        if (!record || !run || text_after(json_text_at(record, "run"), run))
            return TAKE(record);
    }
}

json_t *log_next_event(struct log_reader *reader, const char *event)
{
    for (;;) {
        json_auto_t *record = next_holding(reader, event);
        if (!record || text_equal(json_text_at(record, "event"), event))
            return TAKE(record);
    }
}

int log_check(const struct log_reader *reader, struct error *error)
{
    return reader->failure
               ? fail(error, "cannot read the log %s: %s", reader->file, strerror(reader->failure))
               : 0;
}

void log_close(struct log_reader *reader)
{
    if (reader->block)
        close_fd(&reader->fd);
    free(TAKE(reader->block));
    free(TAKE(reader->file));
    buf_clear(&reader->line);
}
