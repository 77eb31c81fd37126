#include "common/policy/store_keys.h"

#include "common/policy/lending.h"
#include "common/text.h"

static json_t *to_count(const char *text, UNUSED const struct reader *reader)
{
    return count_up_to(text, INT32_MAX);
}

static const struct type type_count = {"a whole number from 1 to 2147483647", .convert = to_count};

static const struct field limit_fields[] = {
    {.name = "requests", &type_count},   {.name = "mints", &type_count},  {.name = "app_mints", &type_count},
    {.name = "handshakes", &type_count}, {.name = "per", &type_duration}, {0},
};

/* NULL unless the name is a GitHub App's. */
static const char *app_host(const struct reader *reader, const char *name)
{
    const json_t *settings = provider_named(reader, name);
    return text_equal(json_text_at(settings, "type"), "github-app") ? json_text_at(settings, "host") : NULL;
}

static json_t *read_apps(struct reader *reader, const struct node *node)
{
    static const struct type names = {.item = &type_text};
    json_auto_t *apps = schema_read(reader, node, &(const struct type){.key = &type_text, .item = &names});
    const char *first = NULL;
    json_t *others = NULL;
    json_object_foreach (apps, first, others)
        JSON_EACH (other, others)
            if (!text_equal(app_host(reader, first), app_host(reader, json_string_value(other))))
                return schema_fail(
                    reader, node, first,
                    "must name providers of type github-app, all for one host; correct the names");
    return TAKE(apps);
}

static json_t *read_seal_keys(struct reader *reader, const struct node *node)
{
    json_auto_t *keys = schema_read(reader, node, LIST_OF(&type_secret));
    if (keys && (json_array_size(keys) == 0 || json_array_size(keys) > SEAL_KEYS_MAX))
        return schema_fail(reader, node, NULL, "must list from 1 to %d keys, the one that encrypts first",
                           SEAL_KEYS_MAX);
    return TAKE(keys);
}

const struct field store_fields[] = {
    {.name = "database", &type_secret},
    {.name = "state", &type_path},
    {.name = "seal_keys", &(const struct type){.read = read_seal_keys, .item = &type_secret}},
    {.name = "limits", &(const struct type){.fields = limit_fields}},
    {.name = "apps", &(const struct type){.read = read_apps, .key = &type_text, .item = LIST_OF(&type_text)}},
    {0},
};
