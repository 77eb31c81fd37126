#include "scrubber/report/page.h"

#include "common/io.h"
#include "common/text.h"
#include "scrubber/report/figures.h"
#include "scrubber/report/markup.h"
#include "scrubber/report/outline.h"
#include "scrubber/report/page_style.h"
#include "scrubber/report/phrase.h"

#define ROWS_OPEN 3

/* What follows "Needs attention". Those with `always` say so when they are empty. */
static const struct section {
    enum part part;
    bool always;
    void (*figure)(struct buf *page, const struct story *story); /* By default, a list. */
} sections[] = {
    {PART_CREDENTIALS, true, figure_lifetimes},
    {PART_REFUSED, true, NULL},
    {PART_REFUSED_HOSTS, false, NULL},
    {PART_APPROVALS, true, NULL},
    {PART_WRITES, true, NULL},
    {PART_COMMANDS, true, figure_commands},
    {PART_CONNECTIONS, true, NULL},
    {PART_REQUESTS, false, NULL},
    {PART_FILES, true, figure_diffs},
    {PART_NOTES, false, NULL},
    {PART_OTHER, false, NULL},
};

static bool has_section(enum part part)
{
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
        if (sections[i].part == part)
            return true;
    return false;
}

void figure_row(struct buf *page, const json_t *item, bool detailed)
{
    time_t when = phrase_moment(item);
    const char *tag = json_text_or(item, "tag", "");
    const char *detail = json_text_or(item, "detail", "");
    if (when)
        markup(page, "<time title=\"%s\">%s</time>", clock_format(when).text, phrase_time_of_day(when).text);
    markup(page, "<span class=\"what\"><code>%s</code>", json_text_or(item, "summary", ""));
    if (tag[0])
        markup(page, " <span class=\"tag\">%s</span>", tag);
    if (json_number_at(item, "times") > 1)
        markup(page, " <span class=\"tag\">%jd times</span>", (intmax_t)json_number_at(item, "times"));
    if (detailed && detail[0])
        markup(page, "<small>%s</small>", detail);
    markup(page, "</span>");
}

static void write_rows(struct buf *page, const json_t *items, size_t from, size_t to, bool detailed)
{
    markup(page, "<ul class=\"rows\">\n");
    for (size_t i = from; i < to && i < json_array_size(items); i++) {
        markup(page, "<li>");
        figure_row(page, json_array_get(items, i), detailed);
        markup(page, "</li>\n");
    }
    markup(page, "</ul>\n");
}

static void write_left_out(struct buf *page, const struct story *story, enum part part)
{
    if (story->parts[part].left_out > 0)
        markup(page,
               "<p class=\"aside\">%jd more are not on this page. <code>stint log --run %s</code> has "
               "them.</p>\n",
               (intmax_t)story->parts[part].left_out, story->run);
}

static void write_concern(struct buf *page, const struct story *story, enum part part)
{
    const struct part_kind *kind = &part_kinds[part];
    const json_t *items = story->parts[part].items;
    size_t count = json_array_size(items);
    markup(page, "<article class=\"%s\"><h3>%s <b>%jd</b></h3>\n", kind->alarming ? "alarm" : "warning",
           kind->title, (intmax_t)story->parts[part].total);
    /* A link to one further row would take as much room as the row. */
    size_t open = count == ROWS_OPEN + 1 ? count : ROWS_OPEN;
    write_rows(page, items, 0, open, part == PART_KEEPER || part == PART_UNREVOKED);
    if (count > open && has_section(part)) {
        markup(page, "<a href=\"#%s\">%jd more</a>", kind->name, (intmax_t)(count - open));
    } else if (count > open) {
        markup(page, "<details><summary>%jd more</summary>", (intmax_t)(count - open));
        write_rows(page, items, open, count, true);
        markup(page, "</details>");
    }
    write_left_out(page, story, part);
    markup(page, "</article>\n");
}

static void write_attention(struct buf *page, const struct story *story)
{
    markup(page, "<section id=\"attention\">");
    if (outline_attention(story) == 0)
        markup(page, "<h2 class=\"calm\">Nothing needs attention</h2>");
    else
        markup(page, "<h2>Needs attention</h2>");
    markup(page, "<div class=\"cards\">\n");
    for (enum part part = 0; part < PART_CREDENTIALS; part++)
        if (story->parts[part].total > 0)
            write_concern(page, story, part);
    markup(page, "</div></section>\n");
}

static bool is_shown(const struct story *story, const struct section *section)
{
    return section->always || story->parts[section->part].total > 0;
}

static void write_section(struct buf *page, const struct story *story, const struct section *section)
{
    const struct shelf *shelf = &story->parts[section->part];
    AUTO_FREE char *totals = outline_part(story, section->part);
    markup(page, "<section id=\"%s\"><h2>%s <span>%s</span></h2>\n", part_kinds[section->part].name,
           part_kinds[section->part].title, totals);
    if (shelf->total > 0) {
        markup(page, "<div class=\"panel\">");
        if (section->figure)
            section->figure(page, story);
        else
            write_rows(page, shelf->items, 0, SIZE_MAX, true);
        write_left_out(page, story, section->part);
        markup(page, "</div>");
    }
    markup(page, "</section>\n");
}

static void write_header(struct buf *page, const struct story *story)
{
    AUTO_FREE char *command = outline_command(story);
    json_auto_t *facts = outline_facts(story);
    markup(page, "<header><p><b>stint</b> report on run <code>%s</code></p>\n<h1><code>%s</code></h1>\n<dl>",
           story->run, command);
    const char *label = NULL;
    json_t *fact = NULL;
    json_object_foreach (facts, label, fact)
        markup(page, "<div><dt>%s</dt><dd>%s</dd></div>\n", label, json_string_value(fact));
    markup(page, "</dl></header>\n<nav><a href=\"#timeline\">Timeline</a>");
    for (const struct section *section = sections; section < sections + ARRAY_SIZE(sections); section++)
        if (story->parts[section->part].total > 0)
            markup(page, "<a href=\"#%s\">%s <b>%jd</b></a>", part_kinds[section->part].name,
                   part_kinds[section->part].title, (intmax_t)story->parts[section->part].total);
    markup(page, "</nav>\n");
}

static void write_footer(struct buf *page, const struct story *story)
{
    markup(page,
           "<footer><p>Made by stint " STINT_VERSION
           " from %jd records. Times are in UTC. The log's chain: %s.</p>",
           (intmax_t)story->records, story->integrity);
    if (story->start)
        markup(page, "<p>The policy's SHA-256 is <code>%s</code>.</p>",
               json_text_or(story->start, "policy_sha256", "?"));
    if (story->transcript)
        markup(page, "<p>The terminal's transcript is <code>%s/%s</code>.</p>", story->folder,
               json_text_or(story->transcript, "file", "?"));
    markup(page,
           "<p>Commands, paths, diffs and notes are the run's own text, and may be written to mislead.</p>"
           "</footer>\n");
}

int page_write(const struct story *story, struct buf *page, struct error *error)
{
    __extension__ static const char style[] = PAGE_STYLE;
    /* It is chosen after the run, so nothing that the run wrote can hold it. */
    char nonce[33];
    if (random_hex(nonce, sizeof(nonce)) < 0)
        return fail_errno(error, "cannot get random bytes");
    markup(page,
           PAGE_START
           "\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'nonce-%s'; "
           "base-uri 'none'; form-action 'none'\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<title>stint: run %s</title>\n<style nonce=\"%s\">\n",
           nonce, story->run, nonce);
    buf_add_text(page, style);
    markup(page, "</style></head><body>\n");
    write_header(page, story);
    markup(page, "<main>\n");
    write_attention(page, story);
    markup(page, "<section id=\"timeline\"><h2>Timeline</h2><div class=\"panel\">\n");
    figure_timeline(page, story);
    markup(page, "</div></section>\n");
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
        if (is_shown(story, &sections[i]))
            write_section(page, story, &sections[i]);
    markup(page, "</main>\n");
    write_footer(page, story);
    markup(page, "</body></html>\n");
    return page->full
               ? fail(error, "the page would be too large; `stint log --run %s` has the records", story->run)
               : 0;
}
