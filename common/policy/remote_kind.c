#include "common/policy/remote_kind.h"

#include "common/clock.h"
#include "common/endpoint.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/lending.h"
#include "common/repo.h"
#include "common/text.h"

#include <string.h>

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_KEYS ((const char *const[]){NULL})
#define FORGE_GRANT KEYS("permissions", "also_read", "deliver", "push", "otherwise")

/*
 * The sandbox is set up before the service is asked, so a remote provider repeats those keys of the minting
 * kind that its clients need. What limits a credential is the service's to say.
 */
static const struct lent {
    const char *type;
    const struct provider_kind *kind;
    const char *const *settings;
    const char *const *grant;
    const char *what;
} lents[] = {
    {"github-app", &github_app_kind, KEYS("host", "api_url"), FORGE_GRANT, NULL},
    {"gitlab", &gitlab_kind, KEYS("host"), FORGE_GRANT, NULL},
    {"aws", &aws_kind, KEYS("region"), KEYS("hosts", "registries", "clusters"), "an AWS session"},
    {"gcp", &gcp_kind, KEYS("service_account", "project", "project_number"),
     KEYS("hosts", "registries", "clusters"), "a Google account"},
    {"azure", &azure_kind, KEYS("client_id"), KEYS("resources", "hosts"), "Azure tokens"},
    {"oidc", &oidc_kind, NO_KEYS, KEYS("token_file", "hosts"), "an identity token"},
};

static const struct lent *lent_named(const char *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(lents); i++)
        if (text_equal(lents[i].type, type))
            return &lents[i];
    return lents;
}

bool provider_is_remote(const json_t *settings)
{
    return text_equal(json_text_at(settings, "type"), "remote");
}

const char *provider_minting_type(const json_t *settings)
{
    return json_text_at(settings, provider_is_remote(settings) ? "lends" : "type");
}

static json_t *to_name(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_ALNUM "-_", 1, 32);
}

static json_t *to_audience(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_ALNUM "-_.:/@", 1, 255);
}

/* Read by `adopt`, once it is known whose key it is. */
static json_t *read_later(UNUSED struct reader *reader, UNUSED const struct node *node)
{
    return json_null();
}

static const struct type type_later = {.read = read_later};

static const struct field settings_fields[] = {
    {.name = "url", &type_https_url, .required = true},
    {.name = "lends",
     &(const struct type){"github-app, gitlab, aws, gcp, azure or oidc",
                          .choices = KEYS("github-app", "gitlab", "aws", "gcp", "azure", "oidc")}},
    {.name = "provider", &(const struct type){"its name in the service's policy", .convert = to_name}},
    {.name = "audience", &(const struct type){"the service's domain", .convert = to_audience}},
    {.name = "identity", &type_secret},
    {.name = "certificate", &type_secret},
    {.name = "certificate_key", &type_secret},
    {.name = "host", &type_later},
    {.name = "api_url", &type_later},
    {.name = "region", &type_later},
    {.name = "service_account", &type_later},
    {.name = "project", &type_later},
    {.name = "project_number", &type_later},
    {.name = "client_id", &type_later},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "permissions", &type_later},
    {.name = "also_read", &type_later},
    {.name = "deliver", &type_later},
    {.name = "push", &type_later},
    {.name = "otherwise", &type_later},
    {.name = "hosts", &type_later},
    {.name = "registries", &type_later},
    {.name = "clusters", &type_later},
    {.name = "resources", &type_later},
    {.name = "token_file", &type_later},
    {0},
};

static int adopt_field(struct reader *reader, const struct node *node, const struct field *field,
                       json_t *into)
{
    const struct node *value = node_at(node, field->name);
    if (!value)
        return field->required ? schema_reject(reader, node, field->name, "is missing; add it, with %s",
                                               field->type->expected)
                               : 0;
    size_t mark = reader->key.len;
    buf_printf(&reader->key, ".%s", field->name);
    int r = json_object_set_new(into, field->name, schema_read(reader, value, field->type));
    buf_truncate(&reader->key, mark);
    return r;
}

/* Reads `keys` as the minting kind's `fields` do, and refuses the keys of other kinds. */
static int adopt(struct reader *reader, const struct node *node, const struct field *fields,
                 const char *const *keys, json_t *into)
{
    for (; fields->name; fields++)
        if (text_in(fields->name, keys) && adopt_field(reader, node, fields, into) < 0)
            return -1;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (into, key, value)
        if (json_is_null(value))
            return schema_reject(reader, node, key,
                                 "has no effect on what this provider lends; remove it, or correct lends");
    return 0;
}

static int finish_identity(struct reader *reader, const struct node *node, json_t *settings)
{
    bool certified = json_object_get(settings, "certificate");
    if (certified != (json_object_get(settings, "certificate_key") != NULL))
        return schema_reject(reader, node, "certificate",
                             "goes with certificate_key; write both, or neither");
    if (certified && json_object_get(settings, "identity"))
        return schema_reject(reader, node, "identity", "is an alternative to certificate; keep one");
    if (certified || json_object_get(settings, "identity"))
        return 0;
    /* Listed among the secrets, so that no plan may show the keyring's files. */
    json_object_set_new(settings, "login", json_string("keyring:login"));
    cloud_note_source(reader, node, settings, "login");
    return 0;
}

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    const struct lent *lent = lent_named(json_text_at(settings, "lends"));
    if (adopt(reader, node, lent->kind->settings, lent->settings, settings) < 0)
        return -1;
    struct endpoint service;
    const char *path = NULL;
    (void)endpoint_from_url(json_text_at(settings, "url"), &service, &path);
    cloud_default(settings, "audience", json_string(endpoint_format(&service, PORT_HTTPS).text));
    cloud_default(settings, "lends", json_string(lent->type));
    if (lent->kind == &github_app_kind) {
        cloud_default(settings, "host", json_string(REPO_DEFAULT_HOST));
        cloud_default(settings, "api_url", github_api_url(json_text_at(settings, "host")));
        cloud_default(settings, "forge", json_string("github"));
    } else if (lent->kind == &gitlab_kind) {
        cloud_default(settings, "forge", json_string("gitlab"));
        (void)gitlab_kind.finish_settings(reader, node, settings);
    }
    return finish_identity(reader, node, settings);
}

/* The service lowers these to what it grants. */
static json_t *usual_permissions(const struct lent *lent, const json_t *grant)
{
    if (lent->kind == &gitlab_kind && text_equal(json_text_at(grant, "deliver"), "token"))
        return json_pack("{ss}", "contents", "write");
    json_t *permissions = json_pack("{ss ss ss ss}", "contents", "write", "pull_requests", "write", "issues",
                                    "write", "actions", "read");
    if (lent->kind == &github_app_kind)
        json_object_update_new(permissions, json_pack("{ss ss}", "checks", "read", "statuses", "read"));
    return permissions;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    const struct lent *lent =
        lent_named(json_text_at(provider_named(reader, json_text_at(grant, "provider")), "lends"));
    if (adopt(reader, node, lent->kind->grant_fields, lent->grant, grant) < 0)
        return -1;
    if (node_at(node, "who"))
        return schema_reject(reader, node, "who",
                             "would have the service lend from another service, under one identity for all "
                             "its callers; give the service a provider that mints");
    if (lent->kind->forge)
        cloud_default(grant, "permissions", usual_permissions(lent, grant));
    json_object_set_new(grant, "remote", json_true());
    return lent->kind->finish_grant(reader, node, grant);
}

static char *describe(const json_t *settings, const json_t *loan)
{
    const struct lent *lent = lent_named(json_text_at(settings, "lends"));
    const char *service = text_after(json_text_at(settings, "url"), "https://");
    AUTO_FREE char *terms =
        lent->kind->forge
            ? forge_loan_describe(loan, json_number_at(loan, "ttl"))
            : xasprintf("%s from %s (up to %s%s, cannot be revoked)", lent->what,
                        json_text_at(loan, "provider"), duration_format(json_number_at(loan, "ttl")).text,
                        json_object_get(loan, "lasts") ? ", ECR logins 12h" : "");
    return xasprintf("%s, as far as %s allows", terms, service);
}

const struct provider_kind remote_kind = {
    .type = "remote",
    .forge = true, /* Where its settings have a host. */
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
};
