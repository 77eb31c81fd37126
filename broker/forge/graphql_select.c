#include "broker/forge/graphql.h"
#include "common/text.h"

struct selector {
    const json_t *fragments;
    json_t *variables;
    size_t *budget;
    struct error *error;
};

static bool spend(const struct selector *selector)
{
    if (*selector->budget == 0)
        return false;
    --*selector->budget;
    return true;
}

static json_t *filled_in(const struct selector *selector, json_t *value)
{
    const char *variable = json_text_at(value, "$");
    if (variable) {
        json_t *given = json_object_get(selector->variables, variable);
        return given ? json_incref(given) : json_null();
    }
    if (!spend(selector) || (!json_is_object(value) && !json_is_array(value)))
        return json_incref(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member)
        json_object_set_new(copy, key, filled_in(selector, member));
    JSON_EACH (item, value)
        json_array_append_new(copy, filled_in(selector, item));
    return copy;
}

/* The entry for a field, shared with any earlier field of the same key. */
static json_t *entry_for(const struct selector *selector, json_t *fields, const json_t *field)
{
    json_t *arguments = json_object_get(field, "arguments");
    json_auto_t *filled =
        json_object_size(arguments) ? filled_in(selector, arguments) : json_incref(arguments);
    json_t *entry = json_object_made(fields, json_text_at(field, "key"));
    if (json_object_size(entry) == 0)
        json_object_update_new(
            entry, json_pack("{sO sO}", "name", json_object_get(field, "name"), "arguments", filled));
    else if (!text_equal(json_text_at(entry, "name"), json_text_at(field, "name")) ||
             !json_equal(json_object_get(entry, "arguments"), filled))
        json_object_set_new(entry, "mixed", json_true());
    return entry;
}

static int add_all(const struct selector *selector, json_t *fields, json_t *selections, unsigned depth)
{
    if (!selections)
        return fail(selector->error, "it spreads a fragment that it does not define");
    if (depth > GRAPHQL_DEPTH_MAX)
        return fail(selector->error, "its fragments form a cycle, or nest over %d deep", GRAPHQL_DEPTH_MAX);
    JSON_EACH (selection, selections) {
        const char *spread = json_text_at(selection, "spread");
        json_t *inner =
            json_object_get(spread ? selector->fragments : selection, spread ? spread : "selections");
        json_t *entry = json_text_at(selection, "key") ? entry_for(selector, fields, selection) : NULL;
        if (!spend(selector))
            return fail(selector->error, "it has over %d fields and values; split it", GRAPHQL_FIELDS_MAX);
        if ((inner || spread) &&
            add_all(selector, entry ? json_object_made(entry, "fields") : fields, inner, depth + 1) < 0)
            return -1;
    }
    return 0;
}

json_t *graphql_select(const json_t *document, const json_t *operation, json_t *variables, size_t *budget,
                       struct error *error)
{
    json_auto_t *values = json_copy(json_object_get(operation, "defaults"));
    json_object_update_existing(values, variables);
    struct selector selector = {json_object_get(document, "fragments"), values, budget, error};
    json_auto_t *fields = json_object();
    return add_all(&selector, fields, json_object_get(operation, "selections"), 0) < 0 ? NULL : TAKE(fields);
}
