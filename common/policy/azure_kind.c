/* The policy keys of `type: azure`. */
#include "common/clock.h"
#include "common/policy/cloud_kind.h"
#include "common/source_ref.h"
#include "common/text.h"

#include <string.h>

#define LIFE_S 5400 /* Entra picks a lifetime between 60 and 90 minutes. */
#define RESOURCES_MAX 16

static json_t *to_id(const char *text, UNUSED const struct reader *reader)
{
    return strchr(TEXT_ALNUM, text[0]) ? text_if_made_of(text, TEXT_ALNUM "-.", 1, 253) : NULL;
}

static json_t *to_source(const char *text, const struct reader *reader)
{
    AUTO_FREE char *source = web_identity_ref_parse(text, reader->folder);
    return source ? json_string(source) : NULL;
}

static json_t *to_resource(const char *text, UNUSED const struct reader *reader)
{
    return text_ends_with(text, "/.default") ? NULL : text_if_made_of(text, TEXT_ALNUM "-_.:/", 3, 256);
}

static const struct field settings_fields[] = {
    {.name = "tenant_id", &(const struct type){"the directory's id", .convert = to_id}, .required = true},
    {.name = "client_id", &(const struct type){"the application's id", .convert = to_id}, .required = true},
    {.name = "key", &type_secret},
    {.name = "certificate", &type_secret},
    {.name = "source", &(const struct type){"web-identity:REFERENCE or oidc:PROVIDER", .convert = to_source}},
    {.name = "authority", &type_https_url},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "resources",
     &(const struct type){"a list such as [https://storage.azure.com]",
                          .item = &(const struct type){"a resource such as https://storage.azure.com, "
                                                       "without /.default",
                                                       .convert = to_resource}},
     .required = true},
    {.name = "hosts", LIST_OF(&type_service_host)},
    {0},
};

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    if (!json_object_get(settings, "key") == !json_object_get(settings, "source"))
        return schema_reject(reader, node, "source", "write exactly one of key and source");
    if (!json_object_get(settings, "key") != !json_object_get(settings, "certificate"))
        return schema_reject(reader, node, "certificate", "goes with key; write both, or neither");
    cloud_default(settings, "authority", json_string("https://login.microsoftonline.com"));
    cloud_note_source(reader, node, settings, "source");
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (!node_at(node, "ttl"))
        json_object_set_new(grant, "ttl", json_integer(LIFE_S));
    if (json_number_at(grant, "ttl") < LIFE_S)
        return schema_reject(
            reader, node, "ttl",
            "cannot be kept, since Azure's tokens last up to 90m and can be neither shortened "
            "nor revoked; remove it");
    json_t *resources = json_object_get(grant, "resources");
    if (json_array_size(resources) == 0 || json_array_size(resources) > RESOURCES_MAX)
        return schema_reject(reader, node, "resources", "name from 1 to %d resources", RESOURCES_MAX);
    json_object_set(grant, "variants", resources);
    cloud_list_hosts(grant);
    return 0;
}

static char *describe(UNUSED const json_t *settings, const json_t *loan)
{
    AUTO_BUF struct buf resources = BUF(8 * KIB);
    JSON_EACH (resource, json_object_get(loan, "resources"))
        buf_printf(&resources, "%s%s", resources.len ? ", " : "", json_string_value(resource));
    return xasprintf("Azure tokens from %s (%s; up to %s, cannot be shortened or revoked)",
                     json_text_at(loan, "provider"), buf_text(&resources),
                     duration_format(json_number_at(loan, "ttl")).text);
}

const struct provider_kind azure_kind = {
    .type = "azure",
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .logins = (const char *const[]){"~/.azure", "$AZURE_CONFIG_DIR", NULL},
};
