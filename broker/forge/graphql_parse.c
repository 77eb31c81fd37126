#include "broker/forge/graphql.h"
#include "common/text.h"

#include <string.h>

/* After a fault every token reads as the end, so each loop stops and one check at the top is enough. */
struct parser {
    json_t *tokens;
    size_t at;
    unsigned depth;
    bool in_defaults; /* Where no variable may stand. */
    bool failed;
};

static const char *peek(const struct parser *parser)
{
    const char *token = parser->failed ? NULL : json_string_value(json_array_get(parser->tokens, parser->at));
    return token ? token : "";
}

static bool accept_token(struct parser *parser, const char *token)
{
    bool found = text_equal(peek(parser), token);
    parser->at += found;
    return found;
}

static void expect(struct parser *parser, const char *token)
{
    parser->failed |= !accept_token(parser, token);
}

/* For the head of a loop over a list. */
static bool before(struct parser *parser, const char *closing)
{
    return !parser->failed && !accept_token(parser, closing);
}

static bool at_name(const struct parser *parser)
{
    return text_made_of(peek(parser), TEXT_ALNUM "_") && !strchr(TEXT_DIGITS, peek(parser)[0]);
}

static const char *take_name(struct parser *parser)
{
    parser->failed |= !at_name(parser);
    const char *name = peek(parser);
    parser->at += !parser->failed;
    return name;
}

static void descend(struct parser *parser)
{
    parser->failed |= ++parser->depth > GRAPHQL_DEPTH_MAX;
}

/* Takes the value. Servers differ in which of two they would use. */
static void put_once(struct parser *parser, json_t *object, const char *key, json_t *value)
{
    parser->failed |= json_object_get(object, key) != NULL;
    parser->failed |= json_object_set_new(object, key, value) < 0;
}

static json_t *take_value(struct parser *parser);

static json_t *take_pairs(struct parser *parser, const char *closing)
{
    json_t *pairs = json_object();
    while (before(parser, closing)) {
        const char *name = take_name(parser);
        expect(parser, ":");
        put_once(parser, pairs, name, take_value(parser));
    }
    return pairs;
}

static json_t *take_scalar(struct parser *parser)
{
    json_t *value = json_loads(peek(parser), JSON_DECODE_ANY, NULL);
    parser->at += value != NULL;
    return value ? value : json_string(take_name(parser));
}

static json_t *take_value(struct parser *parser)
{
    json_t *value = NULL;
    descend(parser);
    if (!parser->in_defaults && accept_token(parser, "$")) {
        value = json_pack("{ss}", "$", take_name(parser));
    } else if (accept_token(parser, "{")) {
        value = take_pairs(parser, "}");
    } else if (accept_token(parser, "[")) {
        for (value = json_array(); before(parser, "]");)
            json_array_append_new(value, take_value(parser));
    } else {
        value = take_scalar(parser);
    }
    parser->depth--;
    return value;
}

static json_t *take_arguments(struct parser *parser)
{
    return accept_token(parser, "(") ? take_pairs(parser, ")") : json_object();
}

static void skip_directives(struct parser *parser)
{
    while (accept_token(parser, "@")) {
        (void)take_name(parser);
        json_decref(take_arguments(parser));
    }
}

static json_t *take_selections(struct parser *parser);

static json_t *take_fragment_use(struct parser *parser)
{
    bool typed = accept_token(parser, "on");
    const char *name = typed || at_name(parser) ? take_name(parser) : NULL;
    skip_directives(parser);
    return name && !typed ? json_pack("{ss}", "spread", name)
                          : json_pack("{so}", "selections", take_selections(parser));
}

static json_t *take_field(struct parser *parser)
{
    const char *key = take_name(parser);
    const char *name = accept_token(parser, ":") ? take_name(parser) : key;
    json_t *field = json_pack("{ss ss so}", "key", key, "name", name, "arguments", take_arguments(parser));
    skip_directives(parser);
    if (text_equal(peek(parser), "{"))
        json_object_set_new(field, "selections", take_selections(parser));
    return field;
}

static json_t *take_selections(struct parser *parser)
{
    json_t *selections = json_array();
    descend(parser);
    expect(parser, "{");
    do
        json_array_append_new(selections,
                              accept_token(parser, "...") ? take_fragment_use(parser) : take_field(parser));
    while (before(parser, "}"));
    parser->depth--;
    return selections;
}

static void skip_type(struct parser *parser)
{
    size_t lists = 0;
    while (accept_token(parser, "["))
        lists++;
    (void)take_name(parser);
    for ((void)accept_token(parser, "!"); lists > 0; lists--) {
        expect(parser, "]");
        (void)accept_token(parser, "!");
    }
}

static json_t *take_variables(struct parser *parser)
{
    json_t *defaults = json_object();
    if (!accept_token(parser, "("))
        return defaults;
    parser->in_defaults = true;
    while (before(parser, ")")) {
        expect(parser, "$");
        const char *name = take_name(parser);
        expect(parser, ":");
        skip_type(parser);
        put_once(parser, defaults, name, accept_token(parser, "=") ? take_value(parser) : json_null());
        skip_directives(parser);
    }
    parser->in_defaults = false;
    return defaults;
}

static json_t *take_operation(struct parser *parser)
{
    static const char *const kinds[] = {"query", "mutation", "subscription", NULL};
    const char *kind = text_equal(peek(parser), "{") ? "query" : take_name(parser);
    parser->failed |= !text_in(kind, kinds);
    json_t *operation =
        json_pack("{ss ss*}", "kind", kind, "name", at_name(parser) ? take_name(parser) : NULL);
    json_object_set_new(operation, "defaults", take_variables(parser));
    skip_directives(parser);
    json_object_set_new(operation, "selections", take_selections(parser));
    return operation;
}

static void take_fragment(struct parser *parser, json_t *fragments)
{
    const char *name = take_name(parser);
    expect(parser, "on");
    (void)take_name(parser);
    skip_directives(parser);
    put_once(parser, fragments, name, take_selections(parser));
}

json_t *graphql_parse(json_t *tokens, struct error *error)
{
    struct parser parser = {.tokens = tokens};
    json_auto_t *document = json_pack("{s[] s{}}", "operations", "fragments");
    while (peek(&parser)[0]) {
        if (accept_token(&parser, "fragment"))
            take_fragment(&parser, json_object_get(document, "fragments"));
        else
            json_array_append_new(json_object_get(document, "operations"), take_operation(&parser));
    }
    if (!parser.failed)
        return TAKE(document);
    error_set(error,
              "at token %zu it is not valid, repeats a name, or nests over %d deep; mend or flatten it",
              parser.at + 1, GRAPHQL_DEPTH_MAX);
    return NULL;
}
