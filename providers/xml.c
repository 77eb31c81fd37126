#include "providers/xml.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 16
#define LEAVES_MAX 256
#define TEXT_MAX (64 * KIB)

struct walk {
    XML_Parser parser;
    json_t *leaves;
    json_t *open; /* The names of the elements around this place. */
    struct buf text;
    bool is_leaf;
};

static void give_up(struct walk *walk)
{
    (void)XML_StopParser(walk->parser, XML_FALSE);
}

static void on_start(void *data, const char *name, UNUSED const char **attributes)
{
    struct walk *walk = data;
    json_array_append_new(walk->open, json_bytes(name));
    buf_clear(&walk->text);
    walk->is_leaf = true;
    if (json_array_size(walk->open) > DEPTH_MAX)
        give_up(walk);
}

static void on_text(void *data, const char *text, int len)
{
    struct walk *walk = data;
    if (buf_add(&walk->text, text, (size_t)len) < 0)
        give_up(walk);
}

static void on_end(void *data, const char *name)
{
    struct walk *walk = data;
    size_t depth = json_array_size(walk->open);
    if (walk->is_leaf && depth > 1) {
        AUTO_FREE char *key =
            xasprintf("%s.%s", json_string_value(json_array_get(walk->open, depth - 2)), name);
        if (json_object_get(walk->leaves, key) || json_object_size(walk->leaves) >= LEAVES_MAX ||
            json_object_set_new(walk->leaves, key, json_string(buf_text(&walk->text))) < 0)
            give_up(walk);
    }
    walk->is_leaf = false;
    json_array_remove(walk->open, depth - 1);
}

/* Without a DOCTYPE there are no entities to expand or to fetch. */
static void on_doctype(void *walk, UNUSED const char *name, UNUSED const char *system_id,
                       UNUSED const char *public_id, UNUSED int has_subset)
{
    give_up(walk);
}

json_t *xml_leaves(const struct buf *document)
{
    static const XML_Memory_Handling_Suite wiping = {malloc, realloc_wiped, free_wiped};
    XML_Parser parser = XML_ParserCreate_MM(NULL, &wiping, NULL);
    if (!parser)
        return NULL;
    json_auto_t *leaves = json_object();
    json_auto_t *open = json_array();
    struct walk walk = {.parser = parser, .leaves = leaves, .open = open, .text = BUF(TEXT_MAX)};
    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    bool parsed = XML_Parse(parser, buf_text(document), (int)document->len, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parser);
    buf_clear(&walk.text);
    return parsed ? TAKE(leaves) : NULL;
}
