/*
 * json_add_line and its parts. The service writes a reply and a record for each request, and jansson's
 * writer, which decodes every character, took a fifth of its time. So structure and plain ASCII are written
 * here, and whatever needs escaping or checking is left to jansson. The bytes are the same.
 */
#include "common/json.h"

#include <string.h>

#define DEPTH_MOST (2 * JSON_PARSER_MAX_DEPTH)

static int add_value(struct buf *buf, const json_t *value, int depth);

static int add_piece(const char *piece, size_t len, void *buf)
{
    return buf_add(buf, piece, len);
}

static int add_by_jansson(struct buf *buf, const json_t *value)
{
    return json_dump_callback(value, add_piece, buf, JSON_COMPACT | JSON_ENCODE_ANY);
}

/* With no early exit, the compiler has this look at many bytes at once. */
static bool is_plain(const char *text, size_t len)
{
    unsigned char special = 0;
    for (size_t i = 0; i < len; i++)
        special |= (unsigned char)(((unsigned char)(text[i] - ' ') > '~' - ' ') | (text[i] == '"') |
                                   (text[i] == '\\'));
    return !special;
}

static int add_string(struct buf *buf, const char *text, size_t len)
{
    if (!is_plain(text, len)) {
        json_auto_t *string = json_stringn_nocheck(text, len);
        return add_by_jansson(buf, string);
    }
    buf_add_char(buf, '"');
    buf_add(buf, text, len);
    return buf_add_char(buf, '"');
}

static int add_member(struct buf *buf, const char *key, const json_t *value, int depth)
{
    return json_add_text(buf, key) < 0 || buf_add_char(buf, ':') < 0 ? -1 : add_value(buf, value, depth);
}

static int add_array(struct buf *buf, const json_t *array, int depth)
{
    buf_add_char(buf, '[');
    for (size_t i = 0; i < json_array_size(array); i++)
        if ((i > 0 && buf_add_char(buf, ',') < 0) || add_value(buf, json_array_get(array, i), depth) < 0)
            return -1;
    return buf_add_char(buf, ']');
}

static int add_object(struct buf *buf, json_t *object, int depth)
{
    buf_add_char(buf, '{');
    for (void *first = json_object_iter(object), *at = first; at; at = json_object_iter_next(object, at))
        if ((at != first && buf_add_char(buf, ',') < 0) ||
            add_member(buf, json_object_iter_key(at), json_object_iter_value(at), depth) < 0)
            return -1;
    return buf_add_char(buf, '}');
}

static int add_value(struct buf *buf, const json_t *value, int depth)
{
    if (!value || depth > DEPTH_MOST)
        return -1;
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        return add_object(buf, (json_t *)value, depth + 1);
    case JSON_ARRAY:
        return add_array(buf, value, depth + 1);
    case JSON_STRING:
        return add_string(buf, json_string_value(value), json_string_length(value));
    case JSON_INTEGER:
        return buf_printf(buf, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    default:
        return add_by_jansson(buf, value);
    }
}

int json_add_line(struct buf *buf, const json_t *value)
{
    return add_value(buf, value, 0) < 0 ? -1 : buf_add_char(buf, '\n');
}

int json_add_text(struct buf *buf, const char *text)
{
    return text ? add_string(buf, text, strlen(text)) : -1;
}

int json_add_member(struct buf *buf, const char *key, const json_t *value)
{
    return buf_add_char(buf, ',') < 0 ? -1 : add_member(buf, key, value, 1);
}
