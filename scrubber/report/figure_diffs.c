/* The changed files, each with its part of the run's diff. */
#include "common/text.h"
#include "scrubber/report/figures.h"
#include "scrubber/report/markup.h"

#include <string.h>

/* A browser slows down with each element, and a line is one. */
#define FILE_LINES_MAX 2000
#define PAGE_LINES_MAX 40000
#define LINE_SHOWN_MAX (2 * KIB)
#define FILES_OPEN 10
#define OPEN_BYTES_MAX (8 * KIB)

static void write_line(struct buf *page, const char *line, size_t len)
{
    markup(page, "<span class=\"%s\">",
           line[0] == '+'   ? "add"
           : line[0] == '-' ? "del"
           : line[0] == '@' ? "hunk"
                            : "same");
    markup_text(page, line, len < LINE_SHOWN_MAX ? len : LINE_SHOWN_MAX);
    if (len > LINE_SHOWN_MAX)
        markup(page, "<i> and %jd more bytes</i>", (intmax_t)(len - LINE_SHOWN_MAX));
    markup(page, "\n</span>");
}

static void write_diff(struct buf *page, const struct story *story, const char *at, size_t len, size_t *room)
{
    const char *end = at + len;
    /* The row above says what the header does. */
    const char *hunk = memmem(at, len, "\n@@", strlen("\n@@"));
    at = hunk ? hunk + 1 : at;
    markup(page, "<pre>");
    for (size_t lines = 0; *room > 0 && at < end && lines < FILE_LINES_MAX; lines++, --*room) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        write_line(page, at, (size_t)((newline ? newline : end) - at));
        at = newline ? newline + 1 : end;
    }
    markup(page, "</pre>");
    if (at < end)
        markup(page, "<p class=\"aside\">The rest is in <code>%s/%s</code>.</p>", story->folder,
               json_text_or(story->changes, "file", ""));
}

void figure_diffs(struct buf *page, const struct story *story)
{
    size_t room = PAGE_LINES_MAX;
    size_t files = 0;
    JSON_EACH (item, story->parts[PART_FILES].items) {
        uint64_t offset = (uint64_t)json_number_at(item, "diff_offset");
        uint64_t len = (uint64_t)json_number_at(item, "diff_length");
        const char *class = json_text_at(item, "runs_outside") ? "row hinted" : "row";
        if (len == 0 || offset > story->diff.len || len > story->diff.len - offset) {
            markup(page, "<div class=\"file\"><div class=\"%s\">", class);
            figure_row(page, item, true);
            markup(page, "</div></div>\n");
            continue;
        }
        markup(page, "<details class=\"file\"%s><summary class=\"%s\">",
               files++ < FILES_OPEN && len <= OPEN_BYTES_MAX ? " open" : "", class);
        figure_row(page, item, true);
        markup(page, "</summary>");
        write_diff(page, story, story->diff.data + offset, len, &room);
        markup(page, "</details>\n");
    }
}
