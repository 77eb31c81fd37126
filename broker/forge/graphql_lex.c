#include "broker/forge/graphql.h"
#include "common/text.h"

#include <string.h>

#define BLOCK "\"\"\""
#define BLANKS " \t"

static const char *skip_ignored(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n,");
        if (*at != '#')
            return at;
        at += strcspn(at, "\r\n");
    }
}

static json_t *as_token(const json_t *string)
{
    AUTO_FREE char *text = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    return text ? json_string(text) : NULL;
}

static json_t *take_string(const char **at)
{
    const char *end = *at + 1;
    while (*end && *end != '"')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    json_auto_t *string = *end ? json_loadb(*at, (size_t)(end + 1 - *at), JSON_DECODE_ANY, NULL) : NULL;
    *at = *end ? end + 1 : end;
    return as_token(string);
}

/* As the specification's BlockStringValue: without the lines' common indent, or blank outer lines. */
static json_t *dedent(char *raw)
{
    size_t indent = SIZE_MAX;
    for (const char *line = strchr(raw, '\n'); line; line = strchr(line, '\n')) {
        size_t blanks = strspn(++line, BLANKS);
        if (line[blanks] && line[blanks] != '\n' && blanks < indent)
            indent = blanks;
    }
    AUTO_BUF struct buf value = BUF(strlen(raw) + 1);
    size_t kept = 0;
    for (char *rest = raw, *line = NULL; (line = strsep(&rest, "\n"));) {
        size_t blanks = strspn(line, BLANKS);
        size_t dropped = blanks < indent ? blanks : indent;
        if (value.len > 0 || line[blanks])
            buf_printf(&value, "%s%s", value.len ? "\n" : "", line == raw ? line : line + dropped);
        kept = line[blanks] ? value.len : kept;
    }
    return json_stringn(buf_text(&value), kept);
}

static json_t *take_block_string(const char **at)
{
    AUTO_BUF struct buf raw = BUF(SIZE_MAX / 4);
    const char *next = *at + strlen(BLOCK);
    buf_add_text(&raw, "");
    while (*next && !text_after(next, BLOCK)) {
        size_t len = text_after(next, "\\" BLOCK) ? strlen(BLOCK) : 1;
        next += len > 1 || text_after(next, "\r\n");
        buf_add(&raw, *next == '\r' ? "\n" : next, len);
        next += len;
    }
    if (!*next)
        return NULL;
    *at = next + strlen(BLOCK);
    AUTO_FREE char *text = xstrdup(buf_text(&raw));
    json_auto_t *string = dedent(text);
    return as_token(string);
}

static json_t *take_token(const char **at)
{
    const char *start = *at;
    if (*start == '"')
        return text_after(start, BLOCK) ? take_block_string(at) : take_string(at);
    bool number = strchr("-" TEXT_DIGITS, *start);
    size_t len = text_after(start, "...")        ? strlen("...")
                 : strchr("!$():=@[]{}", *start) ? 1
                                                 : strspn(start, number ? TEXT_ALNUM "_.+-" : TEXT_ALNUM "_");
    json_auto_t *value = number ? json_loadb(start, len, JSON_DECODE_ANY, NULL) : NULL;
    *at += len;
    return len == 0 || (number && !json_is_number(value)) ? NULL : json_stringn(start, len);
}

json_t *graphql_lex(const char *text, struct error *error)
{
    json_auto_t *tokens = json_array();
    for (const char *at = skip_ignored(text); *at; at = skip_ignored(at)) {
        size_t offset = (size_t)(at - text);
        if (json_array_size(tokens) == GRAPHQL_TOKENS_MAX) {
            error_set(error, "it has over %d tokens; split it", GRAPHQL_TOKENS_MAX);
            return NULL;
        }
        if (json_array_append_new(tokens, take_token(&at)) < 0) {
            error_set(error, "no token starts at byte %zu", offset);
            return NULL;
        }
    }
    return TAKE(tokens);
}
