#include "scrubber/commands/log_reader.h"

#include "common/audit.h"

int log_open(struct log_reader *reader, const char *path, struct error *error)
{
    *reader = (struct log_reader){.file = fopen(path, "re"), .line = BUF(AUDIT_LINE_MAX), .finished = true};
    return reader->file ? 0 : fail_errno(error, "cannot read the log %s", path);
}

bool log_next(struct log_reader *reader)
{
    if (reader->finished) {
        buf_truncate(&reader->line, 0);
        reader->line.full = false;
        reader->number++;
    }
    clearerr(reader->file);
    char block[4 * KIB];
    size_t len = 0;
    int c = 0;
    while ((c = getc_unlocked(reader->file)) != EOF && c != '\n') {
        block[len++] = (char)c;
        if (len == sizeof(block)) {
            buf_add(&reader->line, block, len);
            len = 0;
        }
    }
    buf_add(&reader->line, block, len);
    reader->finished = c == '\n';
    return reader->finished;
}

void log_close(struct log_reader *reader)
{
    if (reader->file)
        (void)fclose(TAKE(reader->file));
    buf_clear(&reader->line);
}
