/* The policy keys of `type: static`. */
#include "common/policy/kind.h"
#include "common/policy/lending.h"
#include "common/repo.h"
#include "common/text.h"

#include <string.h>

static const char *const methods[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", NULL};

/* Not those that frame or route a request, or that change its method. */
static json_t *to_header(const char *text, UNUSED const struct reader *reader)
{
    static const char *const reserved[] = {
        "accept-encoding",   "connection", "content-length", "expect",   "host",
        "proxy-*",           "te",         "upgrade",        "*method*", "sec-websocket-extensions",
        "transfer-encoding", NULL};
    AUTO_FREE char *name = xstrdup(text);
    text_lower(name);
    return text_made_of(name, TEXT_ALNUM "-_") && strlen(name) <= 64 && !text_matches_any(name, reserved)
               ? json_string(name)
               : NULL;
}

static json_t *to_prefix(const char *text, UNUSED const struct reader *reader)
{
    return strlen(text) <= 64 && !text_has_control(text, strlen(text)) ? json_string(text) : NULL;
}

static const struct type type_header = {
    "the name of a header that does not frame or route, such as x-api-key", .convert = to_header};

static const struct field settings_fields[] = {
    {.name = "secret", &type_secret, .required = true},
    {.name = "host", &type_host},
    {.name = "header", &type_header},
    {.name = "prefix", &(const struct type){"a short text, such as \"Bearer \"", .convert = to_prefix}},
    {.name = "env", &type_variable},
    {.name = "methods",
     LIST_OF((&(const struct type){"GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS", .choices = methods}))},
    {.name = "headers", LIST_OF(&type_header)},
    {.name = "forge", &(const struct type){"github", .choices = (const char *const[]){"github", NULL}}},
    {.name = "api_url", &type_https_url},
    {0},
};

static int finish_forge(struct reader *reader, const struct node *node, json_t *settings)
{
    static const char *const unused[] = {"header", "prefix", "methods", "headers", NULL};
    STRV_EACH (key, unused)
        if (json_object_get(settings, key))
            return schema_reject(reader, node, key,
                                 "has no effect with forge, whose rules decide; remove it");
    json_object_update_missing_new(settings, json_pack("{ss}", "host", REPO_DEFAULT_HOST));
    json_object_update_missing_new(
        settings, json_pack("{so}", "api_url", github_api_url(json_text_at(settings, "host"))));
    return 0;
}

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    if (json_object_get(settings, "forge"))
        return finish_forge(reader, node, settings);
    if (json_object_get(settings, "api_url"))
        return schema_reject(reader, node, "api_url", "has no effect without forge; remove it");
    if (!json_object_get(settings, "host"))
        return schema_reject(reader, node, "host", "is missing; name the one host that gets the secret");
    if (text_ends_with(json_text_at(settings, "host"), ":80"))
        return schema_reject(reader, node, "host", "names the port of plain HTTP; a secret needs HTTPS");
    if (!json_object_get(settings, "header"))
        return schema_reject(reader, node, "header",
                             "is missing; name the header that carries the secret, such as authorization");
    if (!json_object_get(settings, "methods"))
        STRV_EACH (method, methods)
            json_list_add(json_list_made(settings, "methods"), method);
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (node_at(node, "ttl"))
        return schema_reject(reader, node, "ttl",
                             "cannot be kept, since a static secret never ends; remove it");
    if (text_equal(json_text_at(grant, "deliver"), "token"))
        return schema_reject(reader, node, "deliver",
                             "would let a long-lived secret into the sandbox; remove it");
    json_object_set_new(grant, "deliver", json_string("proxy"));
    if (json_object_get(provider_named(reader, json_text_at(grant, "provider")), "forge")) {
        json_object_set_new(grant, "wide", json_true());
        return forge_grant_finish(reader, node, grant);
    }
    for (const struct field *field = forge_grant_fields; field->name; field++)
        if (json_object_get(grant, field->name) && !text_equal(field->name, "deliver"))
            return schema_reject(reader, node, field->name,
                                 "has no effect, since the provider has no forge; remove it");
    return 0;
}

static char *describe(const json_t *settings, const json_t *loan)
{
    const char *provider = json_text_at(loan, "provider");
    if (!json_object_get(settings, "forge"))
        return xasprintf("%s for %s (its secret stays outside)", provider, json_text_at(settings, "host"));
    AUTO_FREE char *permissions = permissions_format(json_object_get(loan, "permissions"));
    return xasprintf("%s from %s (%s; the token stays outside)", json_text_at(loan, "repo"), provider,
                     permissions);
}

const struct provider_kind static_kind = {
    .type = "static",
    .settings = settings_fields,
    .grant_fields = forge_grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
};
