/*
 * Prints the policy's JSON Schema, from the validator's own tables. The schema takes all that the validator
 * takes. It knows every key and shape, but not the rules between keys, nor the form of most single values.
 */
#include "common/policy/kind.h"
#include "common/policy/sections.h"

#include <stdio.h>
#include <stdlib.h>

/* Recursion here follows the tables of types, whose depth is fixed. NOLINTBEGIN(misc-no-recursion) */

static const struct {
    const struct type *type;
    const char *schema;
} scalars[] = {
    {&type_flag,
     "{\"type\": [\"boolean\", \"string\"], \"pattern\": \"^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee])$\"}"},
    {&type_port,
     "{\"type\": [\"integer\", \"string\"], \"minimum\": 1, \"maximum\": 65535, \"pattern\": \"^[0-9]+$\"}"},
    {&type_duration,
     "{\"type\": [\"integer\", \"string\"], \"minimum\": 1, \"pattern\": \"^([0-9]+|([0-9]+[dhms] *)+)$\"}"},
    {&type_secret, "{\"type\": \"string\", \"pattern\": \"^(file|env|keyring|command|aws-kms|pkcs11):\"}"},
    {&type_https_url, "{\"type\": \"string\", \"pattern\": \"^https://\"}"},
};

static json_t *describe(const struct type *type);

static json_t *describe_scalar(const struct type *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(scalars); i++)
        if (scalars[i].type == type)
            return json_loads(scalars[i].schema, 0, NULL);
    if (!type->choices)
        return json_pack("{s[sss]}", "type", "string", "number", "boolean");
    json_t *choices = json_array();
    for (const char *const *choice = type->choices; *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    return json_pack("{so}", "enum", choices);
}

static void add_fields(json_t *schema, const struct field *field)
{
    for (; field && field->name; field++) {
        json_object_set_new(json_object_made(schema, "properties"), field->name, describe(field->type));
        if (!field->required)
            continue;
        json_list_add(json_list_made(schema, "required"), field->name);
        json_object_set_new(schema, "type", json_string("object"));
    }
}

/* A key with nothing after it counts as an empty map. */
static json_t *describe_fields(const struct type *type, const struct field *more)
{
    json_t *schema = json_pack("{s[ss] sb}", "type", "object", "null", "additionalProperties", false);
    add_fields(schema, type->fields);
    for (const struct field *const *table = type->tables; table && *table; table++)
        add_fields(schema, *table);
    add_fields(schema, more);
    return schema;
}

/* What the other types of provider take under this key. */
static json_t *as_in_others(json_t *forms, const char *key)
{
    json_auto_t *others = json_array();
    JSON_EACH (form, forms) {
        json_t *schema = json_object_get(json_object_get(form, "properties"), key);
        if (json_object_size(schema) > 0)
            json_array_append(others, schema);
    }
    return json_array_size(others) > 0 ? json_pack("{sO}", "anyOf", others) : json_object();
}

/* A remote provider has keys that it reads as the type does whose tokens it lends. */
static void fill_borrowed_keys(json_t *forms)
{
    const char *key = NULL;
    json_t *schema = NULL;
    JSON_EACH (form, forms)
        json_object_foreach (json_object_get(form, "properties"), key, schema)
            if (json_object_size(schema) == 0)
                json_object_update_new(schema, as_in_others(forms, key));
}

/* One form for each type of provider. */
static json_t *describe_by_kind(const struct type *type)
{
    bool is_provider = type == type_providers.item;
    json_t *forms = json_array();
    for (const struct provider_kind *const *kind = provider_kinds; *kind; kind++) {
        json_t *form = describe_fields(type, is_provider ? (*kind)->settings : (*kind)->grant_fields);
        json_object_set_new(form, "title", json_string((*kind)->type));
        json_object_set_new(form, "type", json_string("object"));
        json_list_add(json_list_made(form, "required"), is_provider ? "type" : "provider");
        if (is_provider)
            json_object_set_new(json_object_made(form, "properties"), "type",
                                json_pack("{s[s]}", "enum", (*kind)->type));
        json_array_append_new(forms, form);
    }
    fill_borrowed_keys(forms);
    return json_pack("{so}", "anyOf", forms);
}

static json_t *describe_shape(const struct type *type)
{
    if (type == type_providers.item || type == type_grants.item)
        return describe_by_kind(type);
    if (type->forms) {
        json_t *forms = json_array();
        for (const struct type *const *form = type->forms; *form; form++)
            json_array_append_new(forms, describe(*form));
        return json_pack("{so}", "anyOf", forms);
    }
    if (type->fields || type->tables)
        return describe_fields(type, NULL);
    if (type->key)
        return json_pack("{s[ss] so}", "type", "object", "null", "additionalProperties",
                         describe(type->item));
    if (type->item) {
        json_t *item = describe(type->item);
        return json_pack("{s[{s[ss] sO} o]}", "anyOf", "type", "array", "null", "items", item, item);
    }
    return type->read ? json_object() : describe_scalar(type);
}

static json_t *describe(const struct type *type)
{
    json_t *schema = describe_shape(type);
    if (type->expected)
        json_object_set_new(schema, "description", json_string(type->expected));
    return schema;
}

/* NOLINTEND(misc-no-recursion) */

int main(void)
{
    json_auto_t *schema = json_pack("{ss ss}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
                                    "A policy for stint");
    json_object_update_new(schema, describe(&type_site_policy));
    json_t *keys = json_object_get(schema, "properties");
    json_object_set_new(keys, "version", json_pack("{s[is]}", "enum", POLICY_VERSION, "1"));
    json_object_set_new(json_object_get(keys, "ceiling"), "description",
                        json_string("only in the site's file, and in a workspace's"));
    return json_dumpf(schema, stdout, JSON_INDENT(1)) < 0 || puts("") < 0 || fflush(stdout) != 0
               ? EXIT_FAILURE
               : EXIT_SUCCESS;
}
