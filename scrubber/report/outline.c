#include "scrubber/report/outline.h"

#include "common/path.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "scrubber/report/phrase.h"

#include <inttypes.h>
#include <string.h>

#define PROGRAMS_NAMED 6
#define HEADLINE_MAX (4 * KIB)

char *outline_command(const struct story *story)
{
    json_t *command = json_object_get(story->start, "command");
    return json_array_size(command) > 0 ? command_join(command) : xstrdup("(command unknown)");
}

PRINTF(3, 4) static void add_fact(json_t *facts, const char *label, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    if (text[0])
        json_object_set_new(facts, label, json_printable(text));
}

static char *ending(const json_t *end)
{
    if (!end)
        return xstrdup("with no end on record");
    if (json_object_get(end, "signal"))
        return xasprintf("ended by signal %" PRId64, json_number_at(end, "signal"));
    if (json_object_get(end, "status"))
        return xasprintf("exit status %" PRId64, json_number_at(end, "status"));
    return xstrdup("killed");
}

json_t *outline_facts(const struct story *story)
{
    json_t *facts = json_object();
    AUTO_FREE char *end = story->live ? xstrdup("still running") : ending(story->end);
    add_fact(facts, "When", "%.10s %s UTC, for %s, %s", clock_format(story->first).text,
             phrase_time_of_day(story->first).text, duration_format(story->last - story->first).text, end);
    if (!story->start)
        return facts;

    AUTO_FREE char *repos = phrase_list(json_object_get(story->start, "repos"));
    AUTO_FREE char *let_in = phrase_list(json_object_get(story->start, "let_in"));
    size_t variables = json_array_size(json_object_get(story->start, "withheld"));
    size_t files = json_array_size(json_object_get(story->start, "hidden"));
    add_fact(facts, "Who", "%s on %s, in %s", json_text_or(story->start, "user", "?"),
             json_text_or(story->start, "host", "?"), json_text_or(story->start, "workspace", "?"));
    add_fact(facts, "For", "%s", repos);
    add_fact(facts, "Kept out", "%zu variable%s, and %zu file%s in the workspace", variables,
             text_plural(variables), files, text_plural(files));
    add_fact(facts, "Let in", "%s", let_in);
    add_fact(facts, "Owner", "%s", json_text_or(story->start, "owner", ""));
    return facts;
}

int64_t outline_attention(const struct story *story)
{
    int64_t total = 0;
    for (size_t part = 0; part < PART_CREDENTIALS; part++)
        total += story->parts[part].total;
    return total;
}

static void add_commonest_programs(const struct story *story, struct buf *line)
{
    json_auto_t *rest = json_copy(story->programs);
    for (size_t i = 0; i < PROGRAMS_NAMED && json_object_size(rest) > 0; i++) {
        const char *name = NULL;
        const char *commonest = NULL;
        json_t *count = NULL;
        json_object_foreach (rest, name, count)
            if (!commonest || json_integer_value(count) > json_number_at(rest, commonest))
                commonest = name;
        buf_printf(line, "%s%s %" PRId64, i == 0 ? ": " : ", ", commonest, json_number_at(rest, commonest));
        json_object_del(rest, commonest);
    }
}

char *outline_part(const struct story *story, enum part part)
{
    int64_t total = story->parts[part].total;
    AUTO_BUF struct buf line = BUF(HEADLINE_MAX);
    if (total == 0)
        return xstrdup("none on record");
    buf_printf(&line, "%" PRId64, total);
    if (part == PART_CREDENTIALS) {
        buf_printf(&line, " lent, %" PRId64 " revoked", story->revoked);
    } else if (part == PART_FILES) {
        buf_printf(&line, " changed, +%" PRId64 " -%" PRId64, story->lines_added, story->lines_removed);
    } else if (part == PART_CONNECTIONS) {
        AUTO_FREE char *traffic = phrase_traffic(story->bytes_sent, story->bytes_received);
        bool counted = story->bytes_sent > 0 || story->bytes_received > 0;
        buf_printf(&line, " host%s%s%s", text_plural((size_t)total), counted ? ", " : "",
                   counted ? traffic : "");
    } else if (part == PART_COMMANDS) {
        buf_add_text(&line, " started");
        add_commonest_programs(story, &line);
    }
    return xstrdup(buf_text(&line));
}

json_t *outline_json(const struct story *story)
{
    json_t *attention = json_object();
    json_t *document =
        json_pack("{si ss sO? sO? sI so}", "v", STORY_VERSION, "run", story->run, "start", story->start,
                  "end", story->end, "records", (json_int_t)story->records, "attention", attention);
    for (size_t part = 0; part < PART_COUNT; part++)
        if (part >= PART_CREDENTIALS || story->parts[part].total > 0)
            json_object_set_new(part < PART_CREDENTIALS ? attention : document, part_kinds[part].name,
                                shelf_json(&story->parts[part]));
    json_object_update_new(document, json_pack("{sO sO? sO? so ss}", "programs", story->programs, "changes",
                                               story->changes, "transcript", story->transcript, "folder",
                                               json_printable(story->folder), "log", story->integrity));
    return document;
}
