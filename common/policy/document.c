#include "common/policy/document.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#define DEPTH_MAX 32
#define NODES_MAX 1000000

struct builder {
    struct node *root;
    struct node **slots[DEPTH_MAX + 1]; /* Where the next node goes, at each open level. */
    size_t depth;
    size_t count;
};

/* What word processors, web pages and chats leave in a text, and an editor hardly shows. */
static const char *find_debris(const char *text, size_t len)
{
    static const char *const blanks[] = {"\u00a0", "\u200b", "\u202f", "\u3000", "\ufeff", NULL};
    STRV_EACH (blank, blanks)
        if (memmem(text, len, blank, strlen(blank)))
            return "there is a no-break or invisible space here; type the line again, with plain spaces";
    if (text_after(text, "```"))
        return "this is a Markdown fence; remove it, and the one at the end";
    return text_after(text, "\u2013 ") || text_after(text, "\u2022 ")
               ? "there is a dash or a bullet here; start a list's items with a hyphen (-)"
               : NULL;
}

bool has_curly_quote(const char *text)
{
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201a", "\u201c", "\u201d", "\u201e", NULL};
    STRV_EACH (quote, quotes)
        if (text_after(text, quote))
            return true;
    return false;
}

void document_free(struct node **root)
{
    for (struct node *node = TAKE(*root); node;) {
        /* Splices the children in before the siblings, so that depth needs no stack. */
        struct node **end = &node->first;
        while (*end)
            end = &(*end)->next;
        *end = node->next;
        struct node *next = node->first;
        free_wiped(node->text);
        free(node);
        node = next;
    }
}

static const char *add_node(struct builder *builder, const yaml_event_t *event, enum node_kind kind,
                            const yaml_char_t *anchor, const yaml_char_t *tag)
{
    static const char *const nothing[] = {"", "~", "null", NULL};
    if (anchor || tag)
        return "anchors (&) and tags (!) are not allowed; put the value in quotes, or write it out";
    if (builder->depth == 0 && builder->root)
        return "a second document starts here; remove the \"---\"";
    if (++builder->count > NODES_MAX)
        return "a policy has at most 1,000,000 keys and values; let a pattern with * stand for many";

    struct node *node = xcalloc(1, sizeof(*node));
    *node = (struct node){.kind = kind, .line = event->start_mark.line + 1};
    *builder->slots[builder->depth] = node;
    builder->slots[builder->depth] = &node->next;
    if (kind != NODE_SCALAR) {
        if (builder->depth == DEPTH_MAX)
            return "nested too deeply; a policy has at most 32 levels, so look for an open bracket";
        builder->slots[++builder->depth] = &node->first;
        return NULL;
    }

    node->text = xstrdup((const char *)event->data.scalar.value);
    node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (!node->quoted && text_in(node->text, nothing))
        node->kind = NODE_EMPTY;
    if (strlen(node->text) != event->data.scalar.length)
        return "a value holds a NUL; remove it";
    return node->quoted ? NULL : find_debris(node->text, strlen(node->text));
}

/* Returns what is wrong with the event, if anything. */
static const char *take_event(struct builder *builder, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_node(builder, event, NODE_SCALAR, event->data.scalar.anchor, event->data.scalar.tag);
    case YAML_SEQUENCE_START_EVENT:
        return add_node(builder, event, NODE_LIST, event->data.sequence_start.anchor,
                        event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return add_node(builder, event, NODE_MAP, event->data.mapping_start.anchor,
                        event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        builder->depth -= builder->depth > 0;
        return NULL;
    case YAML_ALIAS_EVENT:
        return "aliases are not allowed; put a value that starts with * in quotes";
    default:
        return NULL;
    }
}

/* The likely cause of a syntax error, if the line with this number shows one. */
static const char *examine_line(const struct buf *content, size_t number)
{
    const char *at = buf_text(content);
    at += text_after(at, "\ufeff") ? strlen("\ufeff") : 0;
    for (; number > 1 && strchr(at, '\n'); number--)
        at = strchr(at, '\n') + 1;
    size_t len = strcspn(at, "#\n");
    for (size_t i = 0; i < len; i++)
        if ((i == 0 || strchr(" [{", at[i - 1])) && has_curly_quote(at + i))
            return "there are curly quotes here; use straight ones (\")";
    return find_debris(at, len);
}

static void describe_failure(const yaml_parser_t *parser, const char *file, const struct buf *content,
                             struct error *error)
{
    size_t line = parser->problem_mark.line + 1;
    const char *remedy = "check the indentation, quotes and brackets here and just above";
    /* A key with such a space after it runs on, and fails only on the next line. */
    size_t suspect = line > 1 && !examine_line(content, line) ? line - 1 : line;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && i < content->len; i++)
            line += content->data[i] == '\n';
        remedy = "save the file as UTF-8";
    } else if (examine_line(content, suspect)) {
        error_set(error, "%s:%zu: %s", file, suspect, examine_line(content, suspect));
        return;
    } else if (parser->buffer.pointer && parser->buffer.pointer[0] == '\t') {
        remedy = "indent with spaces, not tabs";
    } else if (parser->context && strstr(parser->context, "alias")) {
        remedy = "put a value that starts with * in quotes";
    } else if (parser->context && strstr(parser->context, "quoted scalar")) {
        line = parser->context_mark.line + 1;
        remedy = "end the value that starts here with a straight quote, and double any backslash in \"...\"";
    } else if (parser->context && strstr(parser->context, "simple key")) {
        line = parser->context_mark.line + 1;
        remedy = "write KEY: VALUE, with a blank after the colon";
    }
    error_set(error, "%s:%zu: not valid YAML (%s); %s", file, line, parser->problem ? parser->problem : "?",
              remedy);
}

struct node *document_parse(const char *file, const struct buf *content, struct error *error)
{
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) {
        error_set(error, "out of memory");
        return NULL;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)buf_text(content), content->len);

    struct builder builder = {.slots = {&builder.root}};
    for (;;) {
        CLEANUP(yaml_event_delete) yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            describe_failure(&parser, file, content, error);
            break;
        }
        const char *problem = take_event(&builder, &event);
        if (problem) {
            error_set(error, "%s:%zu: %s", file, event.start_mark.line + 1, problem);
            break;
        }
        if (event.type == YAML_STREAM_END_EVENT && builder.root)
            return builder.root;
        if (event.type == YAML_STREAM_END_EVENT) {
            error_set(error, "%s:1: the file is empty; start it with \"version: 1\"", file);
            break;
        }
    }
    document_free(&builder.root);
    return NULL;
}
