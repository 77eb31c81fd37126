#include "common/log_chain.h"

#include "common/log_files.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FINDINGS_SHOWN 50

static struct log_place place_of(const struct log_reader *reader)
{
    struct log_place place = {.line = reader->number};
    if (reader->log && !text_equal(reader->file, reader->log))
        (void)snprintf(place.file, sizeof(place.file), "%s", path_name(reader->file));
    return place;
}

static char *placed(const struct log_place *place, const char *text)
{
    return xasprintf("%s%sline %zu: %s", place->file, place->file[0] ? ", " : "", place->line, text);
}

void log_chain_object(struct log_chain *chain, const char *text)
{
    if (chain->findings == 0)
        error_set(&chain->first_finding, "%s", text);
    if (chain->findings++ < FINDINGS_SHOWN && chain->out)
        (void)fprintf(chain->out, "%s\n", text);
}

PRINTF(3, 4)
static void finding(struct log_chain *chain, const struct log_place *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *line = place ? placed(place, text) : xstrdup(text);
    log_chain_object(chain, line);
}

static void remark_on_tear(const struct log_chain *chain, const char *cause)
{
    AUTO_FREE char *line = placed(&chain->stray_place, "torn by a crash");
    if (chain->out)
        (void)fprintf(chain->out, "%s, %s; no finding\n", line, cause);
}

static void check_link(struct log_chain *chain, const json_t *record, const struct log_place *place)
{
    int64_t seq = json_number_at(record, "seq");
    int64_t last = chain->end.seq;
    bool torn = text_equal(json_text_at(record, "event"), AUDIT_TORN);
    bool linked = text_equal(json_text_at(record, "prev"), chain->end.prev.hex);
    bool follows_whole = torn && text_equal(json_text_at(record, "prev_record"), chain->whole.hex);
    bool owns_up = torn && json_number_at(record, "lines") == (int64_t)chain->strays;

    if (json_number_at(record, "v") > AUDIT_VERSION)
        finding(chain, place, "record %" PRId64 " is of a newer format; upgrade stint to check it", seq);
    else if (chain->records == 0 && seq > 1 && (chain->strays == 0 || owns_up))
        chain->first = seq;
    else if (chain->strays > 0 && !(owns_up && linked && seq == last + 1))
        finding(chain, &chain->stray_place,
                "this is not a record: record %" PRId64 " was damaged, or a line was inserted", last + 1);
    else if (seq > last + 1)
        finding(chain, place,
                "record %" PRId64 " is missing or was moved: record %" PRId64 " is in its place", last + 1,
                seq);
    else if (seq <= last)
        finding(chain, place, "record %" PRId64 " is out of order, or repeated: it follows record %" PRId64,
                seq, last);
    else if (chain->strays == 0 && follows_whole)
        return; /* A forwarded chain comes without its torn lines. */
    else if (!linked && chain->records == 0)
        finding(chain, place, "record %" PRId64 " was changed: it does not start a chain", seq);
    else if (!linked || (chain->strays > 0 && !follows_whole))
        finding(chain, &chain->place,
                "record %" PRId64 " was changed: its hash is not the one that record %" PRId64 " holds", last,
                seq);
    else if (chain->strays > 0)
        remark_on_tear(chain, "as the next record notes");
}

static bool same_at(const json_t *a, const char *in_a, const json_t *b, const char *in_b)
{
    return json_equal(json_object_get(a, in_a), json_object_get(b, in_b));
}

/* Each checkpoint names the one before it, so a cut still shows after the log has grown over it. */
static bool follows_on(const struct log_chain *chain, const json_t *record)
{
    if (!chain->previous)
        return json_number_at(record, "follows_seq") < chain->first;
    /* A crash can come between a checkpoint and its copy. Then two follow the same one. */
    return same_at(record, "follows", chain->previous, "prev") ||
           same_at(record, "follows", chain->previous, "follows");
}

static void keep(json_t **slot, json_t *record)
{
    json_decref(*slot);
    *slot = json_incref(record);
}

static void check_checkpoint(struct log_chain *chain, json_t *record, const struct log_place *place)
{
    int64_t seq = json_number_at(record, "seq");
    int64_t follows = json_number_at(record, "follows_seq");
    const char *objection = chain->objection ? chain->objection(chain->data, record) : NULL;
    if (objection)
        finding(chain, place, "checkpoint %" PRId64 " %s", seq, objection);
    else if (!follows_on(chain, record) && follows == 0)
        finding(chain, place,
                "checkpoint %" PRId64 " was signed when the copy of the one before was gone: records may "
                "have been cut off before it",
                seq);
    else if (!follows_on(chain, record))
        finding(chain, place,
                "checkpoint %" PRId64 " follows checkpoint %" PRId64 ", which is not in the log: it was cut "
                "or rewritten",
                seq, follows);
    keep(&chain->previous, record);

    AUTO_FREE char *number = xasprintf("%" PRId64, seq);
    if (same_at(json_object_get(chain->expected, number), "prev", record, "prev"))
        json_object_del(chain->expected, number);
    if (objection)
        return;
    keep(&chain->checkpoint, record);
    if (json_number_at(record, "first") > chain->excused)
        chain->excused = json_number_at(record, "first");
}

static json_t *check_line(struct log_chain *chain, const struct log_reader *reader)
{
    json_t *record = reader->line.full ? NULL : audit_parse(reader->line.data, reader->line.len);
    struct log_place place = place_of(reader);
    if (record && chain->records == 0) {
        chain->first = 1;
        chain->first_place = place;
    }
    if (record)
        check_link(chain, record, &place);
    chain->end.prev = digest_of(reader->line.data, reader->line.len);
    if (!record) {
        chain->stray_place = chain->strays++ == 0 ? place : chain->stray_place;
        return NULL;
    }
    if (text_equal(json_text_at(record, "event"), LOG_CHECKPOINT))
        check_checkpoint(chain, record, &place);
    chain->end.seq = json_number_at(record, "seq");
    chain->whole = chain->end.prev;
    chain->place = place;
    chain->strays = 0;
    chain->records++;
    return record;
}

/* Whether the line's first brace closes at its end, which is so of no torn line. */
static bool is_closed(const struct buf *line)
{
    bool quoted = false;
    size_t depth = 0;
    for (size_t i = 0; i < line->len && (unsigned char)line->data[i] >= ' '; i++) {
        char c = line->data[i];
        if (quoted && c == '\\')
            i++;
        else if (c == '"')
            quoted = !quoted;
        else if (!quoted && c == '{')
            depth++;
        else if (!quoted && c == '}' && --depth == 0)
            return i + 1 == line->len;
    }
    return false;
}

/* What follows `key` and a string's text. Each of these passes a NULL on. */
static const char *after_string(const char *at, const char *key)
{
    at = at ? text_after(at, key) : NULL;
    return at ? at + strcspn(at, "\"\\") : NULL;
}

static const char *after_member(const char *at, const char *key, const char *value)
{
    at = at ? text_after(at, key) : NULL;
    return at ? text_after(at, value) : NULL;
}

/*
 * Takes an ordinary record without parsing it, if it starts exactly as audit_stamp would write the chain's
 * next one. The rest of it is covered by the next record's hash. Any other line is for check_line to judge.
 */
static bool skim_line(struct log_chain *chain, const struct log_reader *reader)
{
    const char *line = buf_text(&reader->line);
    if (!chain->wanted || chain->records == 0 || chain->strays > 0 || reader->line.full ||
        strstr(line, chain->wanted))
        return false;
    char numbers[64];
    (void)snprintf(numbers, sizeof(numbers), "{\"v\":%d,\"seq\":%" PRId64, AUDIT_VERSION, chain->end.seq + 1);
    const char *at = after_string(text_after(line, numbers), ",\"time\":\"");
    at = after_string(after_member(at, "\",\"prev\":\"", chain->end.prev.hex), "\",\"run\":\"");
    const char *event = after_member(at, "\",\"event\":", "\"");
    if (!event || text_after(event, "log.") || *after_string(event, "") != '"' || !is_closed(&reader->line))
        return false;
    chain->whole = digest_of(line, reader->line.len);
    chain->end = (struct audit_chain){chain->end.seq + 1, chain->whole};
    chain->place = place_of(reader);
    chain->records++;
    return true;
}

static void check_ends(struct log_chain *chain, bool unfinished)
{
    /* A crash leaves a line without its newline, and never a whole one that is no record. */
    if (chain->strays == 1 && unfinished)
        remark_on_tear(chain, "or being written");
    else if (chain->strays > 0)
        finding(chain, &chain->stray_place,
                "this is not a record: record %" PRId64 " was damaged, or a line was added",
                chain->end.seq + 1);
    if (chain->first > chain->excused)
        finding(chain, &chain->first_place,
                "record %" PRId64 " is missing or was moved: the log starts with record %" PRId64
                ", and no checkpoint says that retention removed what came before",
                chain->excused, chain->first);

    const char *number = NULL;
    json_t *checkpoint = NULL;
    json_object_foreach (chain->expected, number, checkpoint) {
        if (json_number_at(checkpoint, "seq") > chain->end.seq)
            finding(chain, NULL,
                    "the log was cut: it ends with record %" PRId64 ", but checkpoint %s was signed",
                    chain->end.seq, number);
        else if (json_number_at(checkpoint, "seq") >= chain->first)
            finding(chain, NULL,
                    "the log was cut or rewritten: record %s is not the checkpoint that was signed", number);
    }
}

json_t *log_chain_next(struct log_chain *chain, struct log_reader *reader)
{
    while (!chain->closing && log_next(reader)) {
        json_t *record = skim_line(chain, reader) ? NULL : check_line(chain, reader);
        if (record)
            return record;
    }
    bool unfinished = reader->line.len > 0;
    json_t *last = !chain->closing && unfinished ? check_line(chain, reader) : NULL;
    chain->closing = true;
    if (!last)
        check_ends(chain, unfinished);
    return last;
}

void log_chain_expect(struct log_chain *chain, json_t *checkpoint)
{
    AUTO_FREE char *number = xasprintf("%" PRId64, json_number_at(checkpoint, "seq"));
    if (!chain->expected)
        chain->expected = json_object();
    /* Of two that claim one number, the first is kept. */
    json_auto_t *owned = checkpoint;
    if (owned && !json_object_get(chain->expected, number))
        json_object_set(chain->expected, number, owned);
}

int log_chain_open(struct log_chain *chain, struct log_reader *reader, const char *log, struct error *error)
{
    /* The copy first, since it is written after its record. */
    log_chain_expect(chain, log_latest_checkpoint(log));
    if (log_open(reader, log, error) == 0)
        return 0;
    return errno == ENOENT && json_object_size(chain->expected) > 0 ? 0 : -1;
}

void log_chain_clear(struct log_chain *chain)
{
    json_decref(TAKE(chain->checkpoint));
    json_decref(TAKE(chain->expected));
    json_decref(TAKE(chain->previous));
}
