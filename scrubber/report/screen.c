#include "scrubber/report/screen.h"

#include "common/path.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/report/outline.h"
#include "scrubber/report/phrase.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LEAST_ROWS 44
#define LEAST_COLUMNS 40
#define USUAL_COLUMNS 120
#define COLUMNS_MAX 1000
#define FRAME_ROWS 6 /* The title, the verdict, the log's line, and a gap before each of three blocks. */
#define CALM_ROWS_MAX 4
#define LABEL_WIDTH 12
#define ITEM_INDENT 14 /* Four spaces, the time, and two more. */

#define PLAIN ""
#define BOLD "1"
#define FAINT "2"
#define RED "1;31"
#define GREEN "1;32"
#define YELLOW "1;33"

struct screen {
    const struct story *story;
    size_t rows, columns;
    bool colour;
    size_t shown[PART_COUNT];
};

static void measure(struct screen *screen)
{
    struct winsize size = {0};
    uint64_t columns = USUAL_COLUMNS;
    const char *wanted = getenv("COLUMNS");
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        columns = size.ws_col;
    else if (wanted)
        (void)text_to_number(wanted, COLUMNS_MAX, &columns);
    screen->columns = columns < LEAST_COLUMNS ? LEAST_COLUMNS : columns;
    screen->rows = size.ws_row > LEAST_ROWS ? size.ws_row - 1U : LEAST_ROWS;
    screen->colour = colour_wanted(STDOUT_FILENO);
}

/* At most this many columns belong to a byte of UTF-8. Every character that may be wide counts as wide. */
static size_t width_of_byte(char byte)
{
    unsigned char c = (unsigned char)byte;
    return (size_t)((c & 0xc0) != 0x80) + (size_t)(c >= 0xe0);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += width_of_byte(*text);
    return width;
}

/* A copy with "~" where a word starts with the reader's home. */
static char *with_tildes(const char *text)
{
    const char *home = home_folder();
    char *copy = xcalloc(strlen(text) + 1, 1);
    char *out = copy;
    for (const char *at = text; *at;) {
        const char *rest =
            strlen(home) > 1 && (at == text || strchr(" '=@", at[-1])) ? text_after(at, home) : NULL;
        bool is_home = rest && strchr("/ ',", *rest);
        *out++ = (char)(is_home ? '~' : *at);
        at = is_home ? rest : at + 1;
    }
    return copy;
}

/*
 * The text, made harmless and cut in the middle to fit. No line may wrap, or the run's text could start a row
 * and pass for the report's own.
 */
static char *fitted(const char *text, size_t room)
{
    AUTO_FREE char *shorter = with_tildes(text);
    AUTO_FREE char *safe = text_printable(shorter, strlen(shorter));
    if (width_of(safe) <= room)
        return TAKE(safe);
    size_t kept = room < 3 ? 0 : room - 3;
    const char *cut = safe;
    size_t used = 0;
    for (; used + width_of_byte(*cut) <= kept / 2; cut++)
        used += width_of_byte(*cut);
    const char *tail = safe + strlen(safe);
    for (; used + width_of_byte(tail[-1]) <= kept; tail--)
        used += width_of_byte(tail[-1]);
    while (*tail && width_of_byte(*tail) == 0)
        tail++;
    return xasprintf("%.*s...%s", (int)(cut - safe), safe, tail);
}

/* Returns the columns that it took. */
static size_t paint(const struct screen *screen, const char *style, const char *text, size_t room)
{
    AUTO_FREE char *safe = fitted(text, room);
    if (screen->colour && style[0])
        printf("\033[%sm%s\033[0m", style, safe);
    else
        (void)fputs(safe, stdout);
    return width_of(safe);
}

static void print_labelled(const struct screen *screen, const char *style, const char *label,
                           const char *text)
{
    size_t used = paint(screen, style, label, screen->columns / 2);
    size_t gap = used < LABEL_WIDTH ? LABEL_WIDTH - used + 1 : 2;
    printf("%*s", (int)gap, "");
    paint(screen, PLAIN, text, screen->columns - used - gap);
    putchar('\n');
}

static void print_item(const struct screen *screen, const json_t *item)
{
    time_t when = phrase_moment(item);
    int64_t times = json_number_at(item, "times");
    const char *tag = json_text_or(item, "tag", "");
    AUTO_FREE char *note =
        times > 1 ? xasprintf("%s%s%" PRId64 " times", tag, tag[0] ? ", " : "", times) : xstrdup(tag);
    size_t room = screen->columns - ITEM_INDENT;
    AUTO_FREE char *short_note = fitted(note, room * 2 / 5);
    AUTO_FREE char *after = note[0] ? xasprintf("  (%s)", short_note) : xstrdup("");

    printf("    ");
    paint(screen, FAINT, when ? phrase_time_of_day(when).text : "        ", ITEM_INDENT);
    printf("  ");
    paint(screen, PLAIN, json_text_or(item, "summary", ""), room - width_of(after));
    paint(screen, FAINT, after, room);
    putchar('\n');
}

static bool is_told(const struct story *story, size_t part)
{
    if (part == PART_REQUESTS)
        return false;
    return story->parts[part].total > 0 || (part >= PART_CREDENTIALS && part <= PART_COMMANDS);
}

/* Deals out rows a round at a time, so that a long list cannot take the place of a short one. */
static size_t deal(struct screen *screen, size_t from, size_t to, size_t rounds, size_t rows)
{
    for (size_t round = 0; round < rounds; round++) {
        for (size_t part = from; part < to && rows > 0; part++) {
            if (part == PART_COMMANDS || !is_told(screen->story, part) ||
                screen->shown[part] == json_array_size(screen->story->parts[part].items))
                continue;
            screen->shown[part]++;
            rows--;
        }
    }
    return rows;
}

static void share_rows(struct screen *screen, size_t facts)
{
    size_t fixed = FRAME_ROWS + facts;
    for (size_t part = 0; part < PART_COUNT; part++)
        fixed += is_told(screen->story, part);
    size_t rows = deal(screen, 0, PART_CREDENTIALS, screen->rows, screen->rows - fixed);
    deal(screen, PART_CREDENTIALS, PART_COUNT, CALM_ROWS_MAX, rows);
}

static void print_part(const struct screen *screen, enum part part)
{
    const struct shelf *shelf = &screen->story->parts[part];
    int64_t hidden = shelf->total;
    for (size_t i = 0; i < screen->shown[part]; i++)
        hidden -= json_number_at(json_array_get(shelf->items, i), "times");
    AUTO_FREE char *totals = outline_part(screen->story, part);
    bool says_so = hidden > 0 && (screen->shown[part] > 0 || part < PART_CREDENTIALS);
    AUTO_FREE char *line =
        says_so ? xasprintf("%s (%" PRId64 " not shown)", totals, hidden) : xstrdup(totals);

    if (part < PART_CREDENTIALS) {
        AUTO_FREE char *title = xasprintf("  %s: %s", part_kinds[part].title, line);
        paint(screen, part_kinds[part].alarming ? RED : YELLOW, title, screen->columns);
        putchar('\n');
    } else {
        print_labelled(screen, BOLD, part_kinds[part].title, line);
    }
    for (size_t i = 0; i < screen->shown[part]; i++)
        print_item(screen, json_array_get(shelf->items, i));
}

static void print_parts(const struct screen *screen, enum part from, enum part to)
{
    for (enum part part = from; part < to; part++)
        if (is_told(screen->story, part))
            print_part(screen, part);
    putchar('\n');
}

void screen_print(const struct story *story)
{
    struct screen screen = {.story = story};
    json_auto_t *facts = outline_facts(story);
    measure(&screen);
    share_rows(&screen, json_object_size(facts));

    AUTO_FREE char *command = outline_command(story);
    AUTO_FREE char *title = xasprintf("Run %s", story->run);
    print_labelled(&screen, BOLD, title, command);
    const char *label = NULL;
    json_t *fact = NULL;
    json_object_foreach (facts, label, fact)
        print_labelled(&screen, FAINT, label, json_string_value(fact));

    bool calm = outline_attention(story) == 0;
    putchar('\n');
    paint(&screen, calm ? GREEN : BOLD, calm ? "Nothing needs attention" : "Needs attention", screen.columns);
    putchar('\n');
    print_parts(&screen, 0, PART_CREDENTIALS);
    print_parts(&screen, PART_CREDENTIALS, PART_COUNT);
    print_labelled(&screen, story->parts[PART_CHAIN].total ? RED : FAINT, "Log's chain", story->integrity);
}
