/* Learns from replies which ids lie within the run's repositories. */
#include "broker/forge/graphql_fields.h"
#include "broker/forge/graphql_rules.h"
#include "common/text.h"

#include <string.h>

#define ID_MAX 128

static json_t *number_in(const json_t *field, const json_t *value)
{
    const json_t *asked = json_object_get(json_object_get(field, "fields"), "number");
    json_t *number = json_object_get(value, "number");
    return text_equal(json_text_at(asked, "name"), "number") && !json_flag_at(asked, "mixed") &&
                   json_is_integer(number)
               ? number
               : NULL;
}

static void tie(json_t *nodes, const json_t *id, json_t *loan, const struct graphql_place *place,
                json_t *number)
{
    if (!json_is_string(id) || json_string_length(id) > ID_MAX ||
        strlen(json_string_value(id)) != json_string_length(id))
        return;
    json_t *known = json_object_get(json_object_get(nodes, json_string_value(id)), "number");
    json_t *fresh =
        json_pack("{sO ss sO*}", "loan", loan, "place", place->name, "number", number ? number : known);
    json_object_del(nodes, json_string_value(id));
    json_object_set_new(nodes, json_string_value(id), fresh);
    json_keep_newest(nodes, GRAPHQL_NODES_MAX);
}

/* By the request's fields, never the reply's keys: with an alias, any text could be called "id". */
static void learn_below(json_t *nodes, json_t *loan, const struct graphql_place *place, const json_t *field,
                        json_t *value)
{
    if (!place || json_flag_at(field, "mixed"))
        return;
    JSON_EACH (item, value)
        learn_below(nodes, loan, place, field, item);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member) {
        const json_t *inner = json_object_get(json_object_get(field, "fields"), key);
        const char *name = json_text_or(inner, "name", "");
        if (json_object_get(inner, "fields"))
            learn_below(nodes, loan, graphql_place_after(place, name), inner, member);
        else if (place->own && text_equal(name, "id") && !json_flag_at(inner, "mixed"))
            tie(nodes, member, loan, place, number_in(field, value));
    }
}

void graphql_learn(json_t *nodes, json_t *fields, const json_t *data)
{
    const char *key = NULL;
    json_t *field = NULL;
    json_object_foreach (fields, key, field)
        learn_below(nodes, json_object_get(field, "loan"), graphql_place_named(json_text_at(field, "place")),
                    field, json_object_get(data, key));
}
