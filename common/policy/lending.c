/* The sections `providers` and `grants`, whose keys depend on each provider's type. */
#include "common/policy/kind.h"
#include "common/policy/sections.h"
#include "common/text.h"

#include <string.h>

#define TTL_DEFAULT (15 * 60)

static json_t *to_provider_name(const char *text, UNUSED const struct reader *reader)
{
    return text_made_of(text, TEXT_ALNUM "-_") && strlen(text) <= 32 ? json_string(text) : NULL;
}

static const struct type type_provider_name = {"a name of up to 32 letters, digits, - and _",
                                               .convert = to_provider_name};

static json_t *unknown_type(struct reader *reader, const struct node *node)
{
    AUTO_BUF struct buf types = BUF(KIB);
    for (const struct provider_kind *const *kind = provider_kinds; *kind; kind++)
        buf_printf(&types, "%s%s", types.len ? ", " : "", (*kind)->type);
    return schema_fail(reader, node, "type", "is missing, or unknown to this release; write one of: %s",
                       buf_text(&types));
}

static json_t *read_provider(struct reader *reader, const struct node *node)
{
    static const struct field shared[] = {{.name = "type", &type_text}, {0}};
    const struct node *type = node_at(node, "type");
    json_auto_t *named = json_pack("{ss?}", "type", type ? type->text : NULL);
    const struct provider_kind *kind = provider_kind_of(named);
    if (!kind)
        return unknown_type(reader, node);

    json_auto_t *settings =
        schema_read_fields(reader, node, (const struct field *const[]){shared, kind->settings, NULL});
    if (!settings)
        return NULL;
    json_t *secrets = json_object_made(settings, "secrets");
    for (const struct field *field = kind->settings; field->name; field++)
        if (field->type == &type_secret && json_object_get(settings, field->name))
            json_object_set_new(secrets, field->name, schema_place(reader, node, field->name));
    return kind->finish_settings(reader, node, settings) < 0 ? NULL : TAKE(settings);
}

const struct type type_providers = {.key = &type_provider_name,
                                    .item = &(const struct type){.read = read_provider}};

static const struct field any_grant[] = {
    {.name = "provider", &type_provider_name},
    {.name = "repos",
     &(const struct type){"a list such as [\"acme/*\"]", .item = &type_repo_pattern},
     .required = true},
    {.name = "ttl", &type_duration},
    {0},
};

static json_t *read_grant(struct reader *reader, const struct node *node)
{
    const struct node *provider = node_at(node, "provider");
    const char *name = provider && provider->text ? provider->text : "";
    const json_t *settings = json_object_get(json_object_get(reader->root, "providers"), name);
    if (!settings)
        settings = json_object_get(json_object_get(reader->outer, "providers"), name);
    const struct provider_kind *kind = provider_kind_of(settings);
    if (!kind)
        return schema_fail(reader, node, "provider",
                           "is missing, or names no provider; write a name from under \"providers\"");

    json_auto_t *grant =
        schema_read_fields(reader, node, (const struct field *const[]){any_grant, kind->grant_fields, NULL});
    if (!grant)
        return NULL;
    if (!json_object_get(grant, "ttl"))
        json_object_set_new(grant, "ttl", json_integer(TTL_DEFAULT));
    json_object_set_new(grant, "rule", schema_place(reader, node, NULL));
    return kind->finish_grant(reader, node, grant) < 0 ? NULL : TAKE(grant);
}

const struct type type_grants = {.item = &(const struct type){.read = read_grant}};
