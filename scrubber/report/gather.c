#include "scrubber/report/gather.h"

#include "common/path.h"
#include "common/text.h"
#include "scrubber/report/phrase.h"

#include <inttypes.h>
#include <string.h>

#define PROGRAMS_MAX 500
#define PROGRAM_NAME_MAX 255
#define UNREVOKED_MAX 1000
#define MEANWHILE_MAX 50
#define SMALL_RECORD (8 * KIB)

struct entry {
    struct story *story;
    json_t *record;
    size_t bytes;
    int64_t slot;
};

static void add_to(int64_t *total, int64_t more)
{
    if (more > 0)
        *total = more > INT64_MAX - *total ? INT64_MAX : *total + more;
}

static void widen_slots(struct story *story)
{
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        int64_t *slots = story->activity[lane];
        for (size_t i = 0; i < STORY_SLOTS; i++)
            slots[i] = i < STORY_SLOTS / 2 ? slots[2 * i] + slots[2 * i + 1] : 0;
    }
    story->slot_seconds *= 2;
}

/* Makes the story's time cover the record's, and returns its slot. The clock may have been set back. */
static int64_t slot_for(struct story *story, const json_t *record)
{
    time_t when = phrase_time(record, "time");
    story->first = story->first ? story->first : when;
    story->last = when > story->last ? when : story->last;
    while ((story->last - story->first) / story->slot_seconds >= STORY_SLOTS)
        widen_slots(story);
    return when > story->first ? (when - story->first) / story->slot_seconds : 0;
}

static json_t *put(const struct entry *entry, enum part part, const char *key)
{
    struct story *story = entry->story;
    story->activity[part_kinds[part].lane][entry->slot]++;
    return shelf_put(&story->parts[part], key, entry->record, entry->bytes);
}

/* Records that read alike share an item. */
static void put_once(const struct entry *entry, enum part part)
{
    AUTO_FREE char *summary = phrase_summary(entry->record);
    put(entry, part, summary);
}

static void on_exec(const struct entry *entry)
{
    static const enum part parts[] = {[HINT_SECRETS] = PART_SECRETS,
                                      [HINT_SEARCH] = PART_SEARCHES,
                                      [HINT_ENVIRONMENT] = PART_ENVIRONMENT,
                                      [HINT_AGENT] = PART_AGENTS};
    struct story *story = entry->story;
    const char *why = NULL;
    enum hint hint = hint_for(&story->hints, entry->record, &why);
    if (hint != HINT_NONE) {
        json_object_set_new(entry->record, "hint", json_string(why ? why : ""));
        put_once(entry, parts[hint]);
    }
    put(entry, PART_COMMANDS, NULL);

    const char *name = path_name(json_text_or(entry->record, "program", ""));
    json_t *count = json_object_get(story->programs, name);
    if (count)
        json_integer_set(count, json_integer_value(count) + 1);
    else if (json_object_size(story->programs) < PROGRAMS_MAX && strlen(name) <= PROGRAM_NAME_MAX)
        json_object_set_new(story->programs, name, json_integer(1));
}

static void hold_unrevoked(const struct entry *entry, const char *token)
{
    struct story *story = entry->story;
    if (json_object_size(story->unrevoked) < UNREVOKED_MAX && entry->bytes <= SMALL_RECORD)
        json_object_set(story->unrevoked, token, entry->record);
    else
        gather_finding(story, PART_GAPS,
                       "more tokens were out at once than a report follows; see `stint log`");
}

static void on_issue(const struct entry *entry)
{
    const char *token = json_text_at(entry->record, "token_sha256");
    put(entry, PART_CREDENTIALS, token);
    if (!token || json_flag_at(entry->record, "static"))
        return;
    /* What no issuer can revoke matters only while it is valid. */
    if (!json_is_false(json_object_get(entry->record, "revocable")) ||
        phrase_time(entry->record, "expires_at") > time(NULL))
        hold_unrevoked(entry, token);
}

static void on_revoke(const struct entry *entry)
{
    struct story *story = entry->story;
    const char *token = json_text_at(entry->record, "token_sha256");
    if (!token) {
        put(entry, PART_INTERVENTIONS, NULL);
        return;
    }
    json_t *item = json_object_get(story->parts[PART_CREDENTIALS].by_key, token);
    json_t *held = json_object_get(story->unrevoked, token);
    if (text_equal(json_text_at(entry->record, "outcome"), "revoked")) {
        story->revoked += held != NULL;
        json_object_set(item, "revoked_at", json_object_get(entry->record, "time"));
        json_object_set(item, "revoked_for", json_object_get(entry->record, "reason"));
        json_object_del(story->unrevoked, token);
        return;
    }
    STRV_EACH (key, ((const char *const[]){"error", "valid_until", NULL})) {
        json_object_set(item, key, json_object_get(entry->record, key));
        json_object_set(held, key, json_object_get(entry->record, key));
    }
    /* It was minted but never lent, so this is its only record. */
    if (!held)
        hold_unrevoked(entry, token);
}

static void on_deny(const struct entry *entry)
{
    static const char *const of_hosts[] = {"connect", "resolve", NULL};
    put_once(entry,
             text_in(json_text_at(entry->record, "what"), of_hosts) ? PART_REFUSED_HOSTS : PART_REFUSED);
}

static void on_api(const struct entry *entry)
{
    static const char *const no_writes[] = {
        "api.read",       "git.fetch", "lfs.download", "forge.public-read", "network.read-only",
        "static.methods", NULL};
    bool reads = text_in(json_text_at(entry->record, "method"), (const char *const[]){"GET", "HEAD", NULL}) ||
                 text_in(json_text_at(entry->record, "rule"), no_writes);
    put_once(entry, reads ? PART_REQUESTS : PART_WRITES);
}

/* A host's first record allows it, and its second has the counts. */
static void on_egress(const struct entry *entry)
{
    struct story *story = entry->story;
    const char *target = json_text_or(entry->record, "target", "");
    json_t *item = json_object_get(story->parts[PART_CONNECTIONS].by_key, target);
    bool counts = json_object_get(entry->record, "connections");
    add_to(&story->bytes_sent, json_number_at(entry->record, "bytes_sent"));
    add_to(&story->bytes_received, json_number_at(entry->record, "bytes_received"));
    if (!item && (!counts || story->parts[PART_CONNECTIONS].left_out == 0))
        item = put(entry, PART_CONNECTIONS, target);
    STRV_EACH (key, ((const char *const[]){"connections", "bytes_sent", "bytes_received", NULL}))
        if (counts)
            json_object_set_new(item, key, json_integer(json_number_at(entry->record, key)));
}

static void on_change(const struct entry *entry)
{
    add_to(&entry->story->lines_added, json_number_at(entry->record, "added"));
    add_to(&entry->story->lines_removed, json_number_at(entry->record, "removed"));
    if (json_text_at(entry->record, "runs_outside"))
        put(entry, PART_FLAGGED, NULL);
    put(entry, PART_FILES, NULL);
}

static void on_note(const struct entry *entry)
{
    put_once(entry, json_text_at(entry->record, "source") ? PART_NOTES : PART_KEEPER);
}

static void keep(json_t **place, json_t *value)
{
    if (!*place)
        *place = json_incref(value);
}

static void on_single(const struct entry *entry)
{
    struct story *story = entry->story;
    const char *event = json_text_at(entry->record, "event");
    if (text_equal(event, "run.start")) {
        keep(&story->start, entry->record);
        keep(&story->hints.own_command, json_object_get(entry->record, "command"));
    } else if (text_equal(event, "run.end")) {
        keep(&story->end, entry->record);
    } else {
        keep(text_equal(event, "changes") ? &story->changes : &story->transcript, entry->record);
    }
}

static const struct {
    const char *event;
    void (*handle)(const struct entry *entry); /* Without one, each record is an item of `part`. */
    enum part part;
} events[] = {
    {"exec", .handle = on_exec},          {"api", .handle = on_api},
    {"deny", .handle = on_deny},          {"egress", .handle = on_egress},
    {"change", .handle = on_change},      {"note", .handle = on_note},
    {"issue", .handle = on_issue},        {"revoke", .handle = on_revoke},
    {"push", .part = PART_WRITES},        {"sign", .part = PART_WRITES},
    {"approval", .part = PART_APPROVALS}, {"dropped", .part = PART_GAPS},
    {"run.start", .handle = on_single},   {"run.end", .handle = on_single},
    {"changes", .handle = on_single},     {"transcript", .handle = on_single},
};

void gather_record(struct story *story, json_t *record, size_t bytes)
{
    struct entry entry = {story, record, bytes, slot_for(story, record)};
    story->records++;
    story->last_seq = json_number_at(record, "seq");
    JSON_EACH (foreign, story->meanwhile)
        shelf_put(&story->parts[PART_INTERVENTIONS], NULL, foreign, SMALL_RECORD);
    json_array_clear(story->meanwhile);

    const char *event = json_text_at(record, "event");
    size_t i = 0;
    while (i < ARRAY_SIZE(events) && !text_equal(event, events[i].event))
        i++;
    if (text_equal(json_text_at(record, "what"), "unrecorded"))
        put(&entry, PART_GAPS, NULL);
    else if (i == ARRAY_SIZE(events))
        put_once(&entry, PART_OTHER);
    else if (events[i].handle)
        events[i].handle(&entry);
    else
        put(&entry, events[i].part, NULL);
}

void gather_foreign(struct story *story, json_t *record)
{
    if (!story->end && text_equal(json_text_at(record, "event"), "allow") &&
        json_array_size(story->meanwhile) < MEANWHILE_MAX)
        json_array_append(story->meanwhile, record);
}

void gather_finding(struct story *story, enum part part, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    json_auto_t *finding = json_pack("{ss so}", "event", "finding", "text", json_printable(text));
    if (!json_object_get(story->parts[part].by_key, text))
        shelf_put(&story->parts[part], text, finding, strlen(text));
}

void gather_finish(struct story *story)
{
    const char *token = NULL;
    json_t *record = NULL;
    json_object_foreach (story->unrevoked, token, record)
        if (!story->live || json_object_get(record, "error"))
            shelf_put(&story->parts[PART_UNREVOKED], token, record, 0);

    int64_t dropped = json_number_at(story->end, "dropped");
    if (dropped > 0 && story->parts[PART_GAPS].total == 0)
        gather_finding(story, PART_GAPS, "%" PRId64 " records could not be written", dropped);
    if (json_flag_at(story->changes, "incomplete"))
        gather_finding(story, PART_GAPS, "not every folder could be searched for changed files");
    if (!story->start)
        gather_finding(story, PART_GAPS,
                       "the run's start is not in the log: retention removed it, or this is no `stint run`");
    if (!story->end && !story->live)
        gather_finding(story, PART_GAPS, "no end is on record: the run was killed, or is on another machine");
    else if (json_flag_at(story->end, "killed"))
        gather_finding(story, PART_GAPS, "stint itself was killed, so the command's exit status is unknown");
    else if (json_text_at(story->end, "error"))
        gather_finding(story, PART_GAPS, "stint failed: %s", json_text_at(story->end, "error"));
}
