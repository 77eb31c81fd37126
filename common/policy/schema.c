#include "common/policy/schema.h"

#include "common/options.h"
#include "common/text.h"

#include <string.h>

#define SCALAR_MAX (8 * KIB)
#define CURLY_QUOTES "has curly quotes; use straight ones (\")"

/* Recursion here follows the tables of types, whose depth is fixed. NOLINTBEGIN(misc-no-recursion) */

const struct node *node_at(const struct node *map, const char *key)
{
    for (const struct node *at = map->kind == NODE_MAP ? map->first : NULL; at; at = at->next->next)
        if (text_equal(at->text, key))
            return at->next;
    return NULL;
}

json_t *schema_place(const struct reader *reader, const struct node *node, const char *name)
{
    const struct node *value = name ? node_at(node, name) : NULL;
    bool any_key = name || reader->key.len > 0;
    AUTO_FREE char *place =
        xasprintf("%s:%zu%s%s%s%s", reader->file, (value ? value : node)->line, any_key ? ": " : "",
                  buf_text(&reader->key), name && reader->key.len ? "." : "", name ? name : "");
    return json_printable(place);
}

json_t *schema_fail(struct reader *reader, const struct node *node, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *problem = xvasprintf(format, args);
    va_end(args);
    json_auto_t *place = schema_place(reader, node, name);
    error_set(reader->error, "%s: %s", json_string_value(place), problem);
    return NULL;
}

static json_t *read_member(struct reader *reader, const char *name, const struct node *node,
                           const struct type *type)
{
    size_t mark = reader->key.len;
    buf_printf(&reader->key, "%s%s", mark > 0 && name[0] != '[' ? "." : "", name);
    json_t *value = schema_read(reader, node, type);
    buf_truncate(&reader->key, mark);
    return value;
}

static json_t *read_scalar(struct reader *reader, const struct node *node, const struct type *type)
{
    if (node->kind != NODE_SCALAR)
        return schema_fail(reader, node, NULL, "%s; write %s",
                           node->kind == NODE_EMPTY ? "has no value" : "is not a single value",
                           type->expected);
    if (!node->quoted && has_curly_quote(node->text))
        return schema_fail(reader, node, NULL, CURLY_QUOTES);

    json_t *value = NULL;
    size_t len = strlen(node->text);
    if (len > SCALAR_MAX)
        return schema_fail(reader, node, NULL, "is longer than %zu KiB; shorten it", SCALAR_MAX / KIB);
    if (!text_has_control(node->text, len))
        value = type->convert                        ? type->convert(node->text, reader)
                : text_in(node->text, type->choices) ? json_string(node->text)
                                                     : NULL;
    return value ? value : schema_fail(reader, node, NULL, "is not valid; write %s", type->expected);
}

static json_t *read_list(struct reader *reader, const struct node *node, const struct type *item)
{
    json_auto_t *list = json_array();
    bool single = node->kind == NODE_SCALAR || node->kind == NODE_MAP;
    for (const struct node *at = single ? node : node->first; at; at = single ? NULL : at->next) {
        AUTO_FREE char *index = xasprintf("[%zu]", json_array_size(list));
        if (json_array_append_new(list, read_member(reader, index, at, item)) < 0)
            return NULL;
    }
    return TAKE(list);
}

static bool is_map(struct reader *reader, const struct node *node)
{
    if (node->kind == NODE_MAP || node->kind == NODE_EMPTY)
        return true;
    schema_fail(reader, node, NULL, "is not a map; write KEY: VALUE pairs, with a blank after each colon");
    return false;
}

static json_t *read_map(struct reader *reader, const struct node *node, const struct type *type)
{
    if (!is_map(reader, node))
        return NULL;
    json_auto_t *map = json_object();
    for (const struct node *at = node->first; at; at = at->next->next) {
        json_auto_t *key = read_member(reader, "(key)", at, type->key);
        const char *name = json_string_value(key);
        if (!name)
            return NULL;
        if (json_object_get(map, name))
            return schema_fail(reader, at, name, "is given twice; keep one");
        if (json_object_set_new(map, name, read_member(reader, name, at->next, type->item)) < 0)
            return NULL;
    }
    return TAKE(map);
}

static bool is_known_key(const struct node *map, const struct node *key, const struct field *const *tables)
{
    for (; *tables; tables++)
        for (const struct field *field = *tables; field->name; field++)
            if (text_equal(field->name, key->text))
                return node_at(map, field->name) == key->next;
    return false;
}

static json_t *refuse_key(struct reader *reader, const struct node *key, const struct field *const *tables)
{
    /* Anything that does not look like a key may be a pasted secret. */
    bool nameable = key->text && text_made_of(key->text, TEXT_ALNUM "_-") && strlen(key->text) <= 24 &&
                    !strpbrk(key->text, TEXT_DIGITS);
    const char *name = nameable ? key->text : "(key)";
    const char *near = NULL;
    AUTO_BUF struct buf known = BUF(512);
    for (; *tables; tables++) {
        for (const struct field *field = *tables; field->name; field++) {
            if (nameable)
                near = options_nearer(name, near, field->name);
            buf_printf(&known, "%s%s", known.len ? ", " : "", field->name);
        }
    }
    if (text_equal(near, name))
        return schema_fail(reader, key, name, "is given twice; keep one");
    if (key->text && has_curly_quote(key->text))
        return schema_fail(reader, key, name, CURLY_QUOTES);
    if (near)
        return schema_fail(reader, key, name, "unknown key; did you mean %s?", near);
    return schema_fail(reader, key, name, "unknown key; the keys here are %s", buf_text(&known));
}

json_t *schema_read_fields(struct reader *reader, const struct node *map, const struct field *const *tables)
{
    if (!is_map(reader, map))
        return NULL;
    for (const struct node *key = map->first; key; key = key->next->next)
        if (!is_known_key(map, key, tables))
            return refuse_key(reader, key, tables);

    json_auto_t *object = json_object();
    if (reader->key.len == 0)
        reader->root = object;
    for (; *tables; tables++) {
        for (const struct field *field = *tables; field->name; field++) {
            const struct node *value = node_at(map, field->name);
            if (!value && field->required)
                return schema_fail(reader, map, field->name, "is missing; add it, with %s",
                                   field->type->expected);
            if (value && json_object_set_new(object, field->name,
                                             read_member(reader, field->name, value, field->type)) < 0)
                return NULL;
        }
    }
    return TAKE(object);
}

json_t *schema_read(struct reader *reader, const struct node *node, const struct type *type)
{
    if (type->read)
        return type->read(reader, node);
    if (type->fields || type->tables)
        return schema_read_fields(reader, node, type->tables ? type->tables : TABLES(type->fields));
    if (type->item)
        return type->key ? read_map(reader, node, type) : read_list(reader, node, type->item);
    return read_scalar(reader, node, type);
}

/* NOLINTEND(misc-no-recursion) */
