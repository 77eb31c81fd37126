#include "broker/approval/question.h"

#include "common/text.h"

#include <string.h>

#define QUOTE_WIDTH 72

/* The length of the longest start, up to `max`, that splits no UTF-8 character. */
static size_t whole_length(const char *text, size_t max)
{
    size_t len = strnlen(text, max);
    size_t whole = text_character_start(text, len);
    return whole > 0 ? whole : len;
}

static json_t *cut_short(const char *text, size_t max)
{
    size_t len = whole_length(text, max);
    AUTO_FREE char *safe = text_printable(text, len);
    return json_sprintf("%s%s", safe, text[len] ? "..." : "");
}

json_t *question_text(struct redactor *redactor, const char *text, size_t max)
{
    AUTO_BUF struct buf redacted = BUF(SIZE_MAX / 4);
    (void)redact_into(redactor, text, &redacted);
    return cut_short(buf_text(&redacted), max);
}

json_t *question_new(const char *what, const char *rule, json_t *target, const char *title)
{
    return json_pack("{s{ss so ss} so s[]}", "facts", "what", what, "target", target, "rule", rule, "title",
                     json_printable(title), "lines");
}

void question_bind(json_t *question, const char *covers, json_t *scope, json_t *exact)
{
    json_t *what = json_object_get(json_object_get(question, "facts"), "what");
    json_object_update_new(question, json_pack("{so s[Oo] so?}", "covers", json_printable(covers), "scope",
                                               what, scope, "exact", exact));
}

void question_add_facts(json_t *question, json_t *facts)
{
    json_object_update_new(json_object_get(question, "facts"), facts);
}

void question_add_line(json_t *question, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    json_array_append_new(json_object_get(question, "lines"), json_printable(text));
}

void question_quote(json_t *question, struct redactor *redactor, const char *text)
{
    json_auto_t *safe = question_text(redactor, text, QUESTION_TEXT_MAX);
    for (const char *rest = json_string_value(safe); rest[0];) {
        size_t len = whole_length(rest, QUOTE_WIDTH);
        question_add_line(question, "  | %.*s", (int)len, rest);
        rest += len;
    }
    question_admit_gaps(question, redactor, text, QUESTION_TEXT_MAX);
}

void question_admit_gaps(json_t *question, struct redactor *redactor, const char *text, size_t max)
{
    AUTO_BUF struct buf redacted = BUF(SIZE_MAX / 4);
    /* Text can be made to look like a secret, so that it goes unread. */
    if (redact_into(redactor, text, &redacted))
        question_add_line(question, "XXX stands for what looks like a secret, and is NOT SHOWN.");
    if (redacted.len > max)
        question_add_line(question, "Its end is NOT SHOWN.");
}
