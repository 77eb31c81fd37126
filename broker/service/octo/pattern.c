#include "broker/service/octo/pattern.h"

#include "common/buf.h"
#include "common/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#define STEPS_MOST 50000
#define HEAP_MOST_KIB 4096
#define REPEAT_MOST 1000
#define NESTING_MOST 64
#define SPACES "\\t\\n\\f\\r " /* PCRE2's \s also has the vertical tab. */
#define NOT_SPACES "\\x00-\\x08\\x0b\\x0e-\\x1f\\x21-\\x{10ffff}"

struct rewriter {
    const char *at;
    struct buf out;
    bool in_class;
};

static void pass(struct rewriter *rewriter, size_t len)
{
    buf_add(&rewriter->out, rewriter->at, len);
    rewriter->at += len;
}

static void replace(struct rewriter *rewriter, size_t len, const char *text)
{
    buf_add_text(&rewriter->out, text);
    rewriter->at += len;
}

/* Up to the end of `close`, or of the pattern. */
static size_t length_through(const char *at, const char *close)
{
    const char *end = strstr(at, close);
    return end ? (size_t)(end - at) + strlen(close) : strlen(at);
}

/* In [\w-.], Go takes the dash as itself. */
static void keep_dash_after_set(struct rewriter *rewriter)
{
    if (rewriter->in_class && rewriter->at[0] == '-')
        replace(rewriter, 1, "\\-");
}

/* The steps below return what is wrong, or NULL. */
static const char *rewrite_escape(struct rewriter *rewriter)
{
    const char *at = rewriter->at;
    char c = at[1];
    if (!c)
        return "it ends with a backslash";
    bool octal = c == '0' || (strchr("1234567", c) && strspn(at + 2, "01234567") >= 2);
    if (c == 's' || c == 'S')
        replace(rewriter, 2,
                rewriter->in_class ? (c == 's' ? SPACES : NOT_SPACES)
                                   : (c == 's' ? "[" SPACES "]" : "[^" SPACES "]"));
    else if (c == 'v')
        replace(rewriter, 2, "\\x0b");
    else if (c == 'Q' && !rewriter->in_class)
        pass(rewriter, length_through(at, "\\E"));
    else if (strchr("pPx", c) && at[2] == '{')
        pass(rewriter, length_through(at, "}"));
    else if (strchr("pP", c) && at[2])
        pass(rewriter, 3);
    else if (!strchr(TEXT_ALNUM, c) || octal ||
             strchr(rewriter->in_class ? "afnrtxdDwW" : "afnrtxdDwWAbBz", c))
        pass(rewriter, 2);
    else
        return "it has a back reference, or another escape that Go does not have";
    if (strchr("dDsSwWpP", c))
        keep_dash_after_set(rewriter);
    return NULL;
}

static void rewrite_in_class(struct rewriter *rewriter)
{
    const char *at = rewriter->at;
    if (text_after(at, "[:") && text_after(at + 2 + strspn(at + 2, TEXT_LOWER "^"), ":]")) {
        pass(rewriter, length_through(at + 2, ":]") + 2);
        keep_dash_after_set(rewriter);
    } else if (at[0] == '[') {
        replace(rewriter, 1, "\\[");
    } else {
        rewriter->in_class = at[0] != ']';
        pass(rewriter, 1);
    }
}

static void open_class(struct rewriter *rewriter)
{
    rewriter->in_class = true;
    pass(rewriter, rewriter->at[1] == '^' ? 2 : 1);
    /* First in a class, PCRE2 would take the last three for the start of a POSIX name. */
    if (rewriter->at[0] && strchr("].:=", rewriter->at[0])) {
        buf_add_char(&rewriter->out, '\\');
        pass(rewriter, 1);
    }
}

static const char *open_group(struct rewriter *rewriter)
{
    const char *rest = text_after(rewriter->at, "(?");
    if (!rest) {
        pass(rewriter, 1);
        return rewriter->at[0] == '*' ? "a repeat follows nothing" : NULL;
    }
    const char *name = text_after(rest + (rest[0] == 'P'), "<");
    size_t len = name ? strspn(name, TEXT_ALNUM "_") : strspn(rest, "imsU-");
    if (name && len > 0 && name[len] == '>')
        replace(rewriter, (size_t)(name - rewriter->at) + len + 1, "(?:");
    else if (!name && (rest[len] == ':' || rest[len] == ')'))
        pass(rewriter, len + 3);
    else
        return "it has a look-around, or another (? form that Go does not have";
    return NULL;
}

/* Of {N}, {N,} or {N,M}; else 0. */
static size_t count_length(const char *at, bool *too_many)
{
    size_t len = 1 + strspn(at + 1, TEXT_DIGITS);
    if (len == 1)
        return 0;
    *too_many = strtoul(at + 1, NULL, 10) > REPEAT_MOST;
    if (at[len] == ',') {
        *too_many = *too_many || strtoul(at + len + 1, NULL, 10) > REPEAT_MOST;
        len += 1 + strspn(at + len + 1, TEXT_DIGITS);
    }
    return at[len] == '}' ? len + 1 : 0;
}

static const char *rewrite_repeat(struct rewriter *rewriter)
{
    bool too_many = false;
    size_t len = rewriter->at[0] == '{' ? count_length(rewriter->at, &too_many) : 1;
    if (len == 0) {
        replace(rewriter, 1, "\\{");
        return NULL;
    }
    pass(rewriter, len);
    return too_many                 ? "it repeats more than 1000 times"
           : rewriter->at[0] == '+' ? "it repeats a repeat"
                                    : NULL;
}

static const char *rewrite_next(struct rewriter *rewriter)
{
    char c = rewriter->at[0];
    if (c == '\\')
        return rewrite_escape(rewriter);
    if (rewriter->in_class)
        rewrite_in_class(rewriter);
    else if (c == '(')
        return open_group(rewriter);
    else if (strchr("*+?{", c))
        return rewrite_repeat(rewriter);
    else if (c == '[')
        open_class(rewriter);
    else
        pass(rewriter, 1);
    return NULL;
}

/* Anchored by options, so that no text is put around the pattern for it to escape from. */
static pcre2_code *compile(const char *pattern, struct error *error)
{
    struct rewriter rewriter = {.at = pattern, .out = BUF(PATTERN_MAX * sizeof(NOT_SPACES))};
    const char *fault = strlen(pattern) > PATTERN_MAX ? "it is too long" : NULL;
    while (!fault && rewriter.at[0])
        fault = rewrite_next(&rewriter);
    AUTO_BUF struct buf rewritten = rewriter.out;
    pcre2_compile_context *context = fault ? NULL : pcre2_compile_context_create(NULL);
    if (!context) {
        error_set(error, "%s", fault ? fault : "out of memory");
        return NULL;
    }
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    pcre2_set_parens_nest_limit(context, NESTING_MOST);
    int code = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)buf_text(&rewritten), rewritten.len,
                                         PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY |
                                             PCRE2_ALT_CIRCUMFLEX | PCRE2_UTF | PCRE2_NO_AUTO_CAPTURE,
                                         &code, &offset, context);
    pcre2_compile_context_free(context);
    if (!compiled)
        (void)pcre2_get_error_message(code, (PCRE2_UCHAR *)error->text, sizeof(error->text));
    return compiled;
}

int pattern_check(const char *pattern, struct error *error)
{
    pcre2_code *compiled = compile(pattern, error);
    int r = compiled ? 0 : -1;
    pcre2_code_free(compiled);
    return r;
}

bool pattern_matches(const char *pattern, const char *text)
{
    struct error error;
    pcre2_code *compiled = strlen(text) <= PATTERN_TEXT_MAX ? compile(pattern, &error) : NULL;
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool matches = compiled && limits && match && pcre2_set_match_limit(limits, STEPS_MOST) == 0 &&
                   pcre2_set_heap_limit(limits, HEAP_MOST_KIB) == 0 &&
                   pcre2_match(compiled, (PCRE2_SPTR)text, strlen(text), 0, 0, match, limits) > 0;
    pcre2_match_data_free(match);
    pcre2_match_context_free(limits);
    pcre2_code_free(compiled);
    return matches;
}
