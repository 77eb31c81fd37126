/* Reads the log a line at a time, in constant memory. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#include <stdio.h>

struct log_reader {
    FILE *file;
    struct buf line; /* Without its newline. Of a line that is too long to be a record, only the start. */
    bool finished;   /* Whether `line` had its newline. If not, the next read goes on with it. */
    size_t number;
};

/* A log that does not exist yet fails with errno ENOENT. */
int log_open(struct log_reader *reader, const char *path, struct error *error);
/* False at the end of the file, where `line` may hold an unfinished one. */
bool log_next(struct log_reader *reader);
void log_close(struct log_reader *reader);
