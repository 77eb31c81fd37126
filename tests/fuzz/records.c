/* The log and what is made of it, the transcript's filter, and diffs. */
#include "common/log_chain.h"
#include "scrubber/commands/log.h"
#include "scrubber/record/diff.h"
#include "scrubber/record/screen_text.h"
#include "scrubber/report/page.h"
#include "scrubber/report/screen.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

#define SECRET "dummy-known-secret"

static void check_harmless(const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        REQUIRE((unsigned char)text[i] >= ' ' || text[i] == '\n' || text[i] == '\t');
}

static void print_records(const char *log)
{
    AUTO_READER struct log_reader reader = {0};
    AUTO_CHAIN struct log_chain chain = LOG_CHAIN;
    struct error error;
    chain.out = stdout;
    REQUIRE(log_chain_open(&chain, &reader, log, &error) == 0);
    for (json_t *record = NULL; (record = log_chain_next(&chain, &reader)); json_decref(record))
        log_print_line(record);
}

static bool print_report(const char *log)
{
    CLEANUP(story_clear) struct story story = {0};
    struct error error;
    if (story_read(&story, log, NULL, &error) < 0)
        return false;
    screen_print(&story);
    AUTO_BUF struct buf page = BUF(64 * MIB);
    REQUIRE(page_write(&story, &page, &error) == 0 && !holds(&page, "<script"));
    return true;
}

/* A log and its run's diff. Whatever they hold cannot steer the terminal, or add to the page's markup. */
bool fuzz_log(const struct piece *in, UNUSED size_t count)
{
    AUTO_FREE char *log = scratch_file("audit.jsonl", in->bytes, in->len);
    free(scratch_file("runs/0123456789abcdef/diff", in[1].bytes, in[1].len));
    AUTO_FREE char *printed = NULL;
    size_t len = 0;
    FILE *real = stdout;
    stdout = open_memstream(&printed, &len);
    print_records(log);
    bool accepted = print_report(log);
    fclose(stdout);
    stdout = real;
    check_harmless(printed, len);
    return accepted;
}

/* Terminal output that shows a known secret, cut anywhere. */
bool fuzz_screen(const struct piece *in, UNUSED size_t count)
{
    AUTO_BUF struct buf raw = piece_planted(in, SECRET);
    AUTO_BUF struct buf out = BUF(16 * MIB);
    CLEANUP(redactor_clear) struct redactor redactor = {0};
    struct screen_text text = {0};
    redactor_add(&redactor, SECRET);
    for (size_t at = 0, step = 1 + in->len % 23 + raw.len / 16; at < raw.len; at += step)
        screen_text_pass(&text, &redactor, raw.data + at, step < raw.len - at ? step : raw.len - at, false,
                         &out);
    screen_text_pass(&text, &redactor, "", 0, true, &out);
    buf_clear(&text.raw);
    json_auto_t *valid = json_stringn(buf_text(&out), out.len);
    REQUIRE(valid && !holds(&out, SECRET));
    return true;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n' || !text[1];
    return count;
}

bool fuzz_diff(const struct piece *in, UNUSED size_t count)
{
    AUTO_BUF struct buf hunks = BUF(MIB);
    struct diff_counts counts = diff_hunks(in[0].text, in[1].text, &hunks);
    REQUIRE(count_lines(in[0].text) + counts.added == count_lines(in[1].text) + counts.removed);
    REQUIRE((hunks.len == 0) == text_equal(in[0].text, in[1].text));
    REQUIRE(!holds(&hunks, "\033"));
    return true;
}
