/* A record as one line for people: what matters most as bare words, and the rest as KEY=VALUE. */
#include "common/audit.h"
#include "common/text.h"
#include "scrubber/commands/log.h"

#include <stdio.h>
#include <string.h>

#define HASH_SHOWN 12
#define HASH_DIGITS_LEAST 40
#define ITEMS_SHOWN 64

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct layout {
    const char *event;
    const char *const *lead;
    const char *const *left_out; /* Besides the usual ones. */
};

static const char *const none[] = {NULL};

static const struct layout layouts[] = {
    {"run.start", KEYS("command"), none},
    {"issue", KEYS("provider", "repo", "permissions"), KEYS("forge", "claims", "session_policy")},
    {"lend", KEYS("provider", "repo", "permissions"), KEYS("forge")},
    {"revoke", KEYS("what", "provider", "repo", "outcome"), KEYS("forge")},
    {"deny", KEYS("what", "method", "target", "path"), KEYS("forge", "provider", "ref", "grant")},
    {"egress", KEYS("target"), KEYS("decision")},
    {"push", KEYS("repo", "ref", "change"), KEYS("forge", "provider", "grant", "decision")},
    {"api", KEYS("method", "target", "path"), KEYS("provider", "decision")},
    {"approval", KEYS("decision", "what", "target"), KEYS("refs", "provider", "repo", "asked_at")},
    {"exec", KEYS("argv"), KEYS("ppid", "parent")},
    {"change", KEYS("action", "path"), KEYS("diff_offset", "diff_length", "size")},
    {"note", KEYS("action", "path"), none},
    {"sign", KEYS("subject"), KEYS("tree", "committer")},
    {"transcript", KEYS("file"), none},
    {"dropped", KEYS("count", "what"), none},
    {"operator", KEYS("action"), none},
    {"allow", KEYS("decision", "target"), none},
    {"trust", KEYS("decision", "workspace"), none},
    {"log.checkpoint", none, KEYS("signature", "follows", "follows_seq", "first", "signed_at")},
    {NULL, none, none},
};

static const char *const usually_left_out[] = {
    "v", "seq", "time", "prev", "run", "event", "granted", "lent_until", "allowable", "issuer_expires_at",
    NULL};

/* Quoted unless it is plain, so that no text can pass for a further field. */
static void add_scalar(struct buf *line, const json_t *value)
{
    const char *text = json_string_value(value);
    if (text && text_made_of(text, TEXT_ALNUM "-_./:@+%~"))
        buf_add_text(line, text);
    else if (json_add_line(line, value) == 0)
        buf_truncate(line, line->len - 1);
}

static void add_value(struct buf *line, json_t *value, const char *between)
{
    if (!json_is_array(value) && !json_is_object(value))
        add_scalar(line, value);
    for (size_t i = 0; i < json_array_size(value) && i < ITEMS_SHOWN; i++) {
        buf_add_text(line, i > 0 ? between : "");
        add_scalar(line, json_array_get(value, i));
    }
    if (json_array_size(value) > ITEMS_SHOWN)
        buf_printf(line, "%s(%zu more)", between, json_array_size(value) - ITEMS_SHOWN);
    size_t count = 0;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member) {
        json_auto_t *name = json_string(key);
        buf_add_text(line, count++ > 0 ? "," : "");
        add_scalar(line, name);
        buf_add_char(line, ':');
        add_scalar(line, member);
    }
}

static bool is_empty(const json_t *value)
{
    return !value || json_is_null(value) || text_equal(json_string_value(value), "") ||
           (json_is_array(value) && json_array_size(value) == 0);
}

static void add_field(struct buf *line, const char *key, json_t *value)
{
    const char *text = json_string_value(value);
    buf_printf(line, " %s=", key);
    if (text_equal(key, "withheld"))
        buf_printf(line, "%zu", json_array_size(value));
    else if (text && strlen(text) >= HASH_DIGITS_LEAST && text_made_of(text, TEXT_HEX))
        buf_printf(line, "%.*s", HASH_SHOWN, text);
    else
        add_value(line, value, ",");
}

void log_print_line(json_t *record)
{
    const char *event = json_text_at(record, "event");
    const struct layout *layout = layouts;
    while (layout->event && !text_equal(layout->event, event))
        layout++;

    AUTO_BUF struct buf line = BUF(2 * AUDIT_LINE_MAX);
    buf_printf(&line, "%s %s %-9s", json_text_at(record, "time"), json_text_at(record, "run"), event);
    STRV_EACH (key, layout->lead)
        if (!is_empty(json_object_get(record, key)) && buf_add_char(&line, ' ') == 0)
            add_value(&line, json_object_get(record, key), " ");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (record, key, value)
        if (!is_empty(value) && !text_in(key, usually_left_out) && !text_in(key, layout->lead) &&
            !text_in(key, layout->left_out))
            add_field(&line, key, value);
    AUTO_FREE char *safe = text_printable(buf_text(&line), line.len);
    puts(safe);
}
