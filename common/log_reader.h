/* Reads the log a line at a time, oldest rotated file first, in constant memory. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#include <sys/types.h>

struct log_reader {
    struct buf line; /* Without its newline. Of a line that is too long to be a record, only the start. */
    bool finished;   /* Whether `line` had its newline. If not, the next read goes on with it. */
    char *file;      /* The path of the file that `line` is in. NULL until one is open. */
    size_t number;   /* The line's, in that file. */
    off_t offset;    /* Where it starts there. */

    const char *log; /* NULL when one named file is read. */
    int fd;
    bool rotated;  /* Whether the open file has stopped growing. */
    int64_t after; /* The rotated files up to this number are done with. */
    int failure;   /* An errno. */
    char *block;
    size_t block_at, block_len;
    off_t consumed;
};

#define AUTO_READER CLEANUP(log_close)

/* `log` is audit.path, and must outlive the reader. A log that does not exist yet fails with errno ENOENT. */
int log_open(struct log_reader *reader, const char *log, struct error *error);
/* The same, but starts at `offset` in the file that holds record `seq`. */
int log_open_at(struct log_reader *reader, const char *log, int64_t seq, off_t offset, struct error *error);
/* One file alone; "-" is the standard input. */
int log_open_file(struct log_reader *reader, const char *path, struct error *error);

/* False at the end, where `line` may hold an unfinished one. A later call finds what has been added since. */
bool log_next(struct log_reader *reader);
/*
 * The next record, or NULL at the end. With `run`, only those whose run's id starts so; the other lines are
 * not even parsed. Lines that are no records are passed over.
 */
json_t *log_next_record(struct log_reader *reader, const char *run);
/* The same for the records of one event. */
json_t *log_next_event(struct log_reader *reader, const char *event);
/* After the end: -1 if it came from a failure to read. */
int log_check(const struct log_reader *reader, struct error *error);
/* It accepts a reader that is all zeros. */
void log_close(struct log_reader *reader);
