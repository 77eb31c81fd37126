/* Myers, "An O(ND) Difference Algorithm and Its Variations", in its greedy form. */
#include "scrubber/record/diff.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#define CONTEXT 3
/* Beyond either, all between the first and the last difference counts as replaced: longer, and still right.
 */
#define EDITS_MAX 2000
#define COMPARISONS_MAX 20000000

struct line {
    const char *at;
    size_t len; /* With its newline. */
    bool changed;
};

struct side {
    struct line *lines;
    int count;
};

static void side_clear(struct side *side)
{
    free(side->lines);
}

static struct side side_of(const char *text)
{
    size_t room = 1;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        room++;
    struct side side = {.lines = xcalloc(room + 1, sizeof(struct line))};
    for (size_t len = 0; *text; text += len) {
        len = strcspn(text, "\n");
        len += text[len] == '\n';
        side.lines[side.count++] = (struct line){.at = text, .len = len};
    }
    return side;
}

static bool lines_equal(const struct line *a, const struct line *b)
{
    return a->len == b->len && memcmp(a->at, b->at, a->len) == 0;
}

/* How far along the first side `edits` edits lead on a diagonal, which is that position less the other's. */
static int *reach(int *table, int edits, int diagonal)
{
    return &table[edits * (edits + 1) / 2 + (diagonal + edits) / 2];
}

static bool comes_by_adding(int *table, int edits, int diagonal)
{
    return diagonal == -edits || (diagonal != edits && *reach(table, edits - 1, diagonal - 1) <
                                                           *reach(table, edits - 1, diagonal + 1));
}

/* The least number of edits, or -1. */
static int search(struct side a, struct side b, int most, int *table)
{
    long comparisons = 0;
    for (int edits = 0; edits <= most && comparisons < COMPARISONS_MAX; edits++) {
        for (int diagonal = -edits; diagonal <= edits; diagonal += 2) {
            int x = edits == 0                                ? 0
                    : comes_by_adding(table, edits, diagonal) ? *reach(table, edits - 1, diagonal + 1)
                                                              : *reach(table, edits - 1, diagonal - 1) + 1;
            for (; x < a.count && x - diagonal < b.count && lines_equal(&a.lines[x], &b.lines[x - diagonal]);
                 x++)
                comparisons++;
            *reach(table, edits, diagonal) = x;
            if (x == a.count && x - diagonal == b.count)
                return edits;
        }
    }
    return -1;
}

static void mark_changes(struct side a, struct side b)
{
    for (; a.count > 0 && b.count > 0 && lines_equal(a.lines, b.lines); a.count--, b.count--) {
        a.lines++;
        b.lines++;
    }
    for (; a.count > 0 && b.count > 0 && lines_equal(&a.lines[a.count - 1], &b.lines[b.count - 1]); a.count--)
        b.count--;

    int most = a.count == 0 || b.count == 0    ? 0
               : a.count + b.count < EDITS_MAX ? a.count + b.count
                                               : EDITS_MAX;
    AUTO_FREE int *table = xcalloc((size_t)(most + 1) * (size_t)(most + 2) / 2, sizeof(*table));
    int edits = search(a, b, most, table);
    for (int i = 0; edits < 0 && i < a.count + b.count; i++)
        (i < a.count ? &a.lines[i] : &b.lines[i - a.count])->changed = true;
    for (int diagonal = a.count - b.count; edits > 0; edits--) {
        bool added = comes_by_adding(table, edits, diagonal);
        diagonal += added ? 1 : -1;
        int x = *reach(table, edits - 1, diagonal);
        (added ? &b.lines[x - diagonal] : &a.lines[x])->changed = true;
    }
}

static void add_line(char sign, const struct line *line, struct buf *out)
{
    bool ended = line->at[line->len - 1] == '\n';
    bool crlf = ended && line->len > 1 && line->at[line->len - 2] == '\r';
    const char *end = line->at + line->len - ended - crlf;
    buf_add_char(out, sign);
    for (const char *at = line->at; at < end && !out->full;) {
        const char *tab = memchr(at, '\t', (size_t)(end - at));
        AUTO_FREE char *safe = text_printable(at, (size_t)((tab ? tab : end) - at));
        buf_add_text(out, safe);
        buf_add(out, "\t", tab != NULL);
        at = tab ? tab + 1 : end;
    }
    buf_add_text(out, crlf ? "\r\n" : ended ? "\n" : "\n\\ No newline at end of file\n");
}

struct position {
    int a, b;
};

/* How many lines from here on are the same on both sides. */
static int same_from(struct side a, struct side b, struct position at)
{
    int same = 0;
    while (at.a + same < a.count && !a.lines[at.a + same].changed && !b.lines[at.b + same].changed)
        same++;
    return same;
}

/* Of the hunk whose first change is here. */
static struct position hunk_end(struct side a, struct side b, struct position at)
{
    for (;;) {
        while (a.lines[at.a].changed)
            at.a++;
        while (b.lines[at.b].changed)
            at.b++;
        int same = same_from(a, b, at);
        bool last = same > 2 * CONTEXT || (at.a + same == a.count && at.b + same == b.count);
        same = last && same > CONTEXT ? CONTEXT : same;
        at = (struct position){at.a + same, at.b + same};
        if (last)
            return at;
    }
}

struct diff_counts diff_hunks(const char *before, const char *after, struct buf *out)
{
    CLEANUP(side_clear) struct side a = side_of(before);
    CLEANUP(side_clear) struct side b = side_of(after);
    struct diff_counts counts = {0};
    mark_changes(a, b);
    for (struct position at = {0};;) {
        int same = same_from(a, b, at);
        if (at.a + same == a.count && at.b + same == b.count)
            return counts;
        struct position end = hunk_end(a, b, (struct position){at.a + same, at.b + same});
        int skipped = same > CONTEXT ? same - CONTEXT : 0;
        at = (struct position){at.a + skipped, at.b + skipped};
        buf_printf(out, "@@ -%d,%d +%d,%d @@\n", at.a + (end.a > at.a), end.a - at.a, at.b + (end.b > at.b),
                   end.b - at.b);
        while (at.a < end.a || at.b < end.b) {
            if (a.lines[at.a].changed) {
                add_line('-', &a.lines[at.a++], out);
                counts.removed++;
            } else if (b.lines[at.b].changed) {
                add_line('+', &b.lines[at.b++], out);
                counts.added++;
            } else {
                add_line(' ', &a.lines[at.a++], out);
                at.b++;
            }
        }
    }
}
