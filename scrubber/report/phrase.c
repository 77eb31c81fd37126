#include "scrubber/report/phrase.h"

#include "common/audit.h"
#include "common/path.h"
#include "common/secret_ref.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PHRASE_MAX (2 * AUDIT_LINE_MAX)
#define ID_SHOWN 8
#define HASH_SHOWN 12
#define YEAR_10000 INT64_C(253402300800)

struct phrase {
    struct buf summary, tag, detail;
};

time_t phrase_time(const json_t *record, const char *key)
{
    time_t when = 0;
    return clock_parse(json_text_or(record, key, ""), &when) == 0 && when > 0 && when < YEAR_10000 ? when : 0;
}

time_t phrase_moment(const json_t *item)
{
    /* Files are compared when the run ends. */
    return text_equal(json_text_at(item, "event"), "change") ? 0 : phrase_time(item, "time");
}

struct clock_text phrase_time_of_day(time_t when)
{
    struct clock_text out = {{0}};
    (void)snprintf(out.text, sizeof(out.text), "%.8s", when ? clock_format(when).text + 11 : "--:--:--");
    return out;
}

/* Appends the text, if there is any, and `between` unless it comes first. */
static void add(struct buf *out, const char *between, const char *text)
{
    if (text && text[0])
        buf_printf(out, "%s%s", out->len ? between : "", text);
}

static void add_labelled(struct buf *out, const char *label, const char *text)
{
    if (text && text[0])
        buf_printf(out, "%s%s %s", out->len ? ", " : "", label, text);
}

char *phrase_list(json_t *values)
{
    AUTO_BUF struct buf out = BUF(PHRASE_MAX);
    JSON_EACH (item, values)
        add(&out, ", ", json_string_value(item));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (values, key, value) {
        add(&out, ", ", key);
        add(&out, ":", json_string_value(value));
    }
    return xstrdup(buf_text(&out));
}

static void add_list(struct buf *out, const char *between, json_t *values)
{
    AUTO_FREE char *list = phrase_list(values);
    add(out, between, list);
}

static char *size_of(int64_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    double size = (double)bytes / 1000;
    size_t unit = 0;
    for (; size >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
        size /= 1000;
    return bytes < 1000 ? xasprintf("%" PRId64 " B", bytes) : xasprintf("%.1f %s", size, units[unit]);
}

char *phrase_traffic(int64_t sent, int64_t received)
{
    AUTO_FREE char *up = size_of(sent);
    AUTO_FREE char *down = size_of(received);
    return xasprintf("sent %s, received %s", up, down);
}

static void of_exec(json_t *record, struct phrase *out)
{
    json_t *argv = json_object_get(record, "argv");
    const char *program = json_text_or(record, "program", "");
    const char *first = json_string_value(json_array_get(argv, 0));
    AUTO_FREE char *command = command_join(argv);
    /* A process chooses its own first word. */
    if (!first || !text_equal(path_name(first), path_name(program)))
        buf_printf(&out->summary, "[%s]", program[0] ? program : "unknown program");
    add(&out->summary, " ", command);
    add(&out->tag, ", ", json_text_at(record, "hint"));
    if (json_flag_at(record, "truncated") || json_flag_at(record, "unreadable"))
        add(&out->tag, ", ", "not recorded whole");
    add_labelled(&out->detail, "in", json_text_at(record, "cwd"));
}

static int length_without(const char *text, const char *suffix)
{
    return (int)(strlen(text) - (text_ends_with(text, suffix) ? strlen(suffix) : 0));
}

static void of_request(json_t *record, struct phrase *out)
{
    const char *target = json_text_or(record, "target", "");
    const char *path = json_text_or(record, "path", "");
    /* Anybody may fetch from another repository, so this refusal is of git's first request in a push. */
    bool pushes = text_equal(json_text_at(record, "rule"), "forge.other-repository") &&
                  text_ends_with(path, "/info/refs");
    buf_printf(&out->summary, "%s %.*s%.*s", pushes ? "push to" : json_text_or(record, "method", ""),
               length_without(target, ":443"), target, length_without(path, pushes ? "/info/refs" : ""),
               path);
    add_list(&out->summary, " ", json_object_get(record, "fields"));
    add(&out->tag, ", ", json_text_at(record, "rule"));
}

static void of_push(json_t *record, struct phrase *out)
{
    const char *change = json_text_or(record, "change", "update");
    const char *ref = json_text_or(record, "ref", "");
    const char *branch = text_after(ref, "refs/heads/");
    buf_printf(&out->summary, "push to %s: %s %s%s", json_text_or(record, "repo", "?"), change,
               branch ? "branch " : "", branch ? branch : ref);
    if (!text_equal(change, "delete"))
        buf_printf(&out->summary, " at %.*s", ID_SHOWN, json_text_or(record, "new", "?"));
    add(&out->tag, ", ", json_text_at(record, "rule"));
}

static void of_denial(json_t *record, struct phrase *out)
{
    const char *what = json_text_or(record, "what", "request");
    if (json_text_at(record, "ref")) {
        of_push(record, out);
    } else if (json_text_at(record, "method")) {
        of_request(record, out);
    } else {
        add(&out->summary, "", text_equal(what, "resolve") ? "look up" : what);
        add(&out->summary, " ", json_text_or(record, "target", json_text_at(record, "repo")));
        add(&out->summary, " from ", json_text_at(record, "provider"));
        add(&out->tag, ", ", json_text_at(record, "rule"));
    }
    add(&out->detail, "", json_text_at(record, "reason"));
}

static void of_approval(json_t *record, struct phrase *out)
{
    const char *answer = json_text_or(record, "answer", "none");
    bool answered = !text_equal(answer, "none");
    bool agents = text_equal(json_text_at(record, "source"), "agent");
    buf_printf(&out->summary, "%s: %s",
               text_equal(json_text_at(record, "decision"), "allow") ? "allowed"
               : answered                                            ? "denied"
                                                                     : "unanswered",
               agents ? "in the agent's words," : json_text_or(record, "what", "request"));
    add(&out->summary, " ", json_text_at(record, "target"));
    if (text_equal(answer, "once") || text_equal(answer, "run"))
        add(&out->tag, "", text_equal(answer, "run") ? "for the run" : answer);
    if (json_text_at(record, "until"))
        add_labelled(&out->tag, "until", phrase_time_of_day(phrase_time(record, "until")).text);
    if (answered)
        add_labelled(&out->tag, "by", json_text_or(record, "who", json_text_at(record, "by")));
    else
        add(&out->tag, ", ", json_text_at(record, "by"));

    add_labelled(&out->detail, "asked by the rule", json_text_at(record, "rule"));
    add(&out->detail, "; ", json_text_at(record, "action"));
    JSON_EACH (ref, json_object_get(record, "refs")) {
        add(&out->detail, "; ", json_text_at(ref, "change"));
        buf_printf(&out->detail, " %.*s..%.*s", ID_SHOWN, json_text_or(ref, "old", ""), ID_SHOWN,
                   json_text_or(ref, "new", ""));
        add_list(&out->detail, ": ", json_object_get(ref, "subjects"));
    }
    add(&out->detail, "; the agent was told: ", json_text_at(record, "reason"));
}

/* An `issue` record, to which the story has added what became of it. */
static void of_loan(json_t *record, struct phrase *out)
{
    add(&out->summary, "", json_text_at(record, "provider"));
    add(&out->summary, " for ", json_text_or(record, "target", json_text_at(record, "repo")));
    add(&out->summary, ", ", json_text_at(record, "for"));
    add_list(&out->summary, " with ", json_object_get(record, "permissions"));

    const char *until = json_text_or(record, "valid_until", json_text_at(record, "issuer_expires_at"));
    if (json_flag_at(record, "static"))
        add(&out->tag, "", "static secret, kept outside");
    else if (json_text_at(record, "revoked_at"))
        buf_printf(&out->tag, "revoked after %s",
                   duration_format(phrase_time(record, "revoked_at") - phrase_time(record, "time")).text);
    else
        buf_printf(&out->tag, "%s until %s",
                   json_is_false(json_object_get(record, "revocable")) ? "not revocable, valid" : "valid",
                   until ? until : "an unknown time");
    buf_printf(&out->detail, "SHA-256 %.*s", HASH_SHOWN, json_text_or(record, "token_sha256", "unknown"));
    add_labelled(&out->detail, "by", json_text_at(record, "rule"));
    add_labelled(&out->detail, "delivered as", json_text_at(record, "deliver"));
    add_labelled(&out->detail, "ended by", json_text_at(record, "revoked_for"));
    add_labelled(&out->detail, "revoking failed:", json_text_at(record, "error"));
}

static void of_egress(json_t *record, struct phrase *out)
{
    add(&out->summary, "", json_text_at(record, "target"));
    if (json_object_get(record, "connections")) {
        AUTO_FREE char *traffic =
            phrase_traffic(json_number_at(record, "bytes_sent"), json_number_at(record, "bytes_received"));
        size_t count = (size_t)json_number_at(record, "connections");
        add(&out->tag, "", traffic);
        buf_printf(&out->detail, "%zu connection%s", count, text_plural(count));
    }
    add_labelled(&out->detail, "allowed by", json_text_at(record, "rule"));
}

static void of_change(json_t *record, struct phrase *out)
{
    buf_printf(&out->summary, "%s %s", json_text_or(record, "action", "changed"),
               json_text_or(record, "path", ""));
    add(&out->tag, "", json_text_at(record, "runs_outside"));
    if (json_object_get(record, "added"))
        buf_printf(&out->tag, "%s+%" PRId64 " -%" PRId64, out->tag.len ? ", " : "",
                   json_number_at(record, "added"), json_number_at(record, "removed"));
    add_labelled(&out->tag, "no diff:", json_text_at(record, "no_diff"));
    if (json_flag_at(record, "redacted"))
        add(&out->detail, "; ", "a secret was taken out of its diff");
    if (json_flag_at(record, "uncertain"))
        add(&out->detail, "; ", "it is compared with git's index at launch");
}

static void of_note(json_t *record, struct phrase *out)
{
    add(&out->summary, "", json_text_or(record, "tool", json_text_at(record, "action")));
    add(&out->summary, " ", json_text_or(record, "text", json_text_at(record, "path")));
    add(&out->detail, "", json_text_at(record, "reason"));
}

static void of_signature(json_t *record, struct phrase *out)
{
    buf_printf(&out->summary, "signed a commit: %s", json_text_or(record, "subject", ""));
    add_labelled(&out->detail, "author", json_text_at(record, "author"));
}

static void of_allow(json_t *record, struct phrase *out)
{
    buf_printf(&out->summary, "stint allow %s%s",
               text_equal(json_text_at(record, "decision"), "remove") ? "--remove " : "",
               json_text_or(record, "target", ""));
    buf_printf(&out->tag, "uid %" PRId64, json_number_at(record, "uid"));
}

static void of_revoke(json_t *record, struct phrase *out)
{
    if (json_text_at(record, "token_sha256")) {
        of_loan(record, out);
        return;
    }
    add(&out->summary, "", "stint revoke: every loan was ended, and lending stopped");
    buf_printf(&out->tag, "uid %" PRId64, json_number_at(record, "uid"));
}

static void of_dropped(json_t *record, struct phrase *out)
{
    const char *what = json_text_or(record, "what", "");
    if (json_number_at(record, "count") > 0)
        buf_printf(&out->summary, "%" PRId64 " ", json_number_at(record, "count"));
    buf_printf(&out->summary, "%s %s were left out",
               text_equal(what, "unrecorded") ? json_text_at(record, "event") : what,
               text_equal(what, "transcript") ? "bytes" : "records");
    add(&out->summary, ": ", json_text_at(record, "reason"));
}

static void of_unknown(json_t *record, struct phrase *out)
{
    add(&out->summary, "", json_text_at(record, "event"));
    STRV_EACH (key, ((const char *const[]){"what", "target", "repo", "reason", NULL}))
        add(&out->summary, " ", json_text_at(record, key));
    if (json_number_at(record, "count") > 0)
        buf_printf(&out->tag, "%" PRId64 " in all", json_number_at(record, "count"));
}

/* The story's own words, where no one record tells of a thing. */
static void of_finding(json_t *record, struct phrase *out)
{
    add(&out->summary, "", json_text_at(record, "text"));
}

/* An `approval` record that stands for no single request. */
static void of_asking(json_t *record, struct phrase *out)
{
    const char *what = json_text_at(record, "what");
    long long count = json_number_at(record, "count");
    if (text_equal(what, "flood"))
        buf_printf(&out->summary, "a flood was cut off: %lld more refused unasked", count);
    else if (text_equal(what, "forget"))
        buf_printf(&out->summary, "stint approve --forget: remembered answers dropped: %lld", count);
    else
        of_unknown(record, out);
}

static const struct {
    const char *event;
    void (*describe)(json_t *record, struct phrase *out);
} phrasers[] = {
    {"exec", of_exec},       {"api", of_request},       {"push", of_push},     {"deny", of_denial},
    {"issue", of_loan},      {"approval", of_approval}, {"egress", of_egress}, {"change", of_change},
    {"note", of_note},       {"sign", of_signature},    {"allow", of_allow},   {"revoke", of_revoke},
    {"dropped", of_dropped}, {"finding", of_finding},
};

static void phrase_clear(struct phrase *phrase)
{
    buf_clear(&phrase->summary);
    buf_clear(&phrase->tag);
    buf_clear(&phrase->detail);
}

static struct phrase describe(json_t *record)
{
    struct phrase out = {BUF(PHRASE_MAX), BUF(PHRASE_MAX), BUF(PHRASE_MAX)};
    const char *event = json_text_at(record, "event");
    void (*phraser)(json_t *, struct phrase *) = of_unknown;
    for (size_t i = 0; i < ARRAY_SIZE(phrasers); i++)
        if (text_equal(event, phrasers[i].event))
            phraser = phrasers[i].describe;
    if (text_equal(json_text_at(record, "what"), "unrecorded"))
        phraser = of_dropped;
    if (phraser == of_approval && !json_text_at(record, "id"))
        phraser = of_asking;
    phraser(record, &out);
    return out;
}

char *phrase_summary(json_t *record)
{
    CLEANUP(phrase_clear) struct phrase phrase = describe(record);
    return xstrdup(buf_text(&phrase.summary));
}

void phrase_item(json_t *item)
{
    CLEANUP(phrase_clear) struct phrase phrase = describe(item);
    json_object_set_new(item, "summary", json_printable(buf_text(&phrase.summary)));
    json_object_set_new(item, "tag", json_printable(buf_text(&phrase.tag)));
    json_object_set_new(item, "detail", json_printable(buf_text(&phrase.detail)));
}
