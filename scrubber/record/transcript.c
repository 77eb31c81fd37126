#include "scrubber/record/transcript.h"

#include "common/clock.h"
#include "common/io.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define NAME "transcript.cast"
#define SIZE_MAX_KEPT (64 * MIB)
#define USUAL_COLUMNS 80U
#define USUAL_ROWS 24U

int transcript_open(struct transcript *transcript, int terminal, struct error *error)
{
    struct winsize size = {0};
    (void)ioctl(terminal, TIOCGWINSZ, &size);
    transcript->columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
    transcript->rows = size.ws_row ? size.ws_row : USUAL_ROWS;
    transcript->began_ms = clock_elapsed_ms();
    const char *kind = getenv("TERM");
    json_auto_t *header = json_pack("{si si si sI so s{so*}}", "version", 2, "width", transcript->columns,
                                    "height", transcript->rows, "timestamp", (json_int_t)time(NULL), "title",
                                    json_sprintf("stint run %s", transcript->journal->audit.run), "env",
                                    "TERM", kind ? json_printable(kind) : NULL);
    AUTO_BUF struct buf line = BUF(MIB);
    (void)json_add_line(&line, header);
    AUTO_CLOSE int fd = journal_create(transcript->journal, NAME, error);
    if (fd < 0)
        return -1;
    if (write_all(fd, line.data, line.len) < 0)
        return fail_errno(error, "cannot write the transcript beside the log");
    transcript->size = line.len;
    transcript->fd = take_fd(&fd);
    return 0;
}

static void add_event(struct transcript *transcript, const char *kind, const char *text, size_t len)
{
    if (len == 0)
        return;
    transcript->last_ms = clock_elapsed_ms() - transcript->began_ms;
    json_auto_t *string = json_stringn(text, len);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    AUTO_FREE char *line = xasprintf("[%lld.%03d, \"%s\", %s]\n", (long long)(transcript->last_ms / MS_PER_S),
                                     (int)(transcript->last_ms % MS_PER_S), kind, quoted ? quoted : "\"\"");
    if (!transcript->cause && transcript->size + strlen(line) > SIZE_MAX_KEPT)
        transcript->cause = "the transcript is full";
    if (!transcript->cause && write_all(transcript->fd, line, strlen(line)) < 0) {
        transcript->cause = "the transcript could not be written";
        (void)!ftruncate(transcript->fd, (off_t)transcript->size);
    }
    if (transcript->cause)
        transcript->lost += len;
    else
        transcript->size += strlen(line);
}

static void pass(struct transcript *transcript, const char *bytes, size_t len, bool last)
{
    AUTO_BUF struct buf ready = BUF(MIB);
    screen_text_pass(&transcript->text, &transcript->journal->redactor, bytes, len, last, &ready);
    add_event(transcript, "o", ready.data, ready.len);
}

void transcript_show(struct transcript *transcript, const char *bytes, size_t len)
{
    if (transcript->cause)
        transcript->lost += len;
    else if (transcript->fd >= 0)
        pass(transcript, bytes, len, false);
}

void transcript_resize(struct transcript *transcript, unsigned columns, unsigned rows)
{
    if (transcript->fd < 0 || transcript->cause ||
        (columns == transcript->columns && rows == transcript->rows))
        return;
    transcript->columns = columns;
    transcript->rows = rows;
    AUTO_FREE char *size = xasprintf("%ux%u", columns, rows);
    add_event(transcript, "r", size, strlen(size));
}

void transcript_finish(struct transcript *transcript)
{
    if (transcript->fd < 0)
        return;
    pass(transcript, "", 0, true);
    if (transcript->cause)
        journal_write(transcript->journal, "dropped",
                      json_pack("{ss sI ss}", "what", "transcript", "count", (json_int_t)transcript->lost,
                                "reason", transcript->cause));
    json_t *fields = journal_seal(transcript->fd, NAME);
    json_object_set_new(fields, "seconds", json_integer(transcript->last_ms / MS_PER_S));
    journal_write(transcript->journal, "transcript", fields);
}
