#include "broker/approval/question.h"

#include "common/secret_shape.h"
#include "common/text.h"

#include <string.h>

#define TARGET_MAX 512
#define QUOTE_WIDTH 72

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The length of the longest start, up to `max`, that splits no UTF-8 character. */
static size_t whole_length(const char *text, size_t max)
{
    size_t len = strnlen(text, max);
    for (int back = 0; back < 3 && len > 1 && continues_character(text[len]); back++)
        len--;
    return len;
}

json_t *question_text(const char *text, size_t max)
{
    AUTO_FREE char *redacted = text_redacted(text);
    size_t len = whole_length(redacted, max);
    AUTO_FREE char *safe = text_printable(redacted, len);
    return json_sprintf("%s%s", safe, redacted[len] ? "..." : "");
}

json_t *question_new(const char *what, const char *rule, const char *target, const char *title)
{
    return json_pack("{s{ss so ss} so s[]}", "facts", "what", what, "target",
                     question_text(target, TARGET_MAX), "rule", rule, "title", json_printable(title),
                     "lines");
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

void question_quote(json_t *question, const char *text)
{
    json_auto_t *safe = question_text(text, QUESTION_TEXT_MAX);
    for (const char *rest = json_string_value(safe); rest[0];) {
        size_t len = whole_length(rest, QUOTE_WIDTH);
        question_add_line(question, "  | %.*s", (int)len, rest);
        rest += len;
    }
}
