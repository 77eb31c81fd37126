/* The policy keys of `type: gcp`. */
#include "common/clock.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/template.h"
#include "common/secret_ref.h"
#include "common/source_ref.h"
#include "common/text.h"

#include <string.h>

#define TTL_MOST 43200
#define RULES_MAX 10
#define ACCOUNT_CHARACTERS TEXT_LOWER TEXT_DIGITS "-_.@"

static json_t *to_account(const char *text, UNUSED const struct reader *reader)
{
    bool has_slash = strstr(text, "${repo}");
    return strchr(text, '@') && template_is_valid(text, ACCOUNT_CHARACTERS) && !has_slash ? json_string(text)
                                                                                          : NULL;
}

static json_t *to_key_account(const char *text, UNUSED const struct reader *reader)
{
    return strchr(text, '@') ? text_if_made_of(text, ACCOUNT_CHARACTERS, 3, 254) : NULL;
}

static json_t *to_project(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_LOWER TEXT_DIGITS "-.:", 1, 128);
}

static json_t *to_project_number(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_DIGITS, 1, 20);
}

static json_t *to_source(const char *text, const struct reader *reader)
{
    AUTO_FREE char *source = text_after(text, "command:") ? secret_ref_parse(text, reader->folder)
                                                          : web_identity_ref_parse(text, reader->folder);
    return source ? json_string(source) : NULL;
}

static json_t *to_pool(const char *text, UNUSED const struct reader *reader)
{
    return text_after(text, "//iam.googleapis.com/") ? text_if_made_of(text, TEXT_ALNUM "-./", 1, 512) : NULL;
}

static json_t *to_bucket(const char *text, UNUSED const struct reader *reader)
{
    bool has_slash = strstr(text, "${repo}");
    return template_is_valid(text, TEXT_LOWER TEXT_DIGITS "-_.") && !has_slash ? json_string(text) : NULL;
}

/* Google compares scopes as text: one ends with a slash, and some are bare words. */
static json_t *to_scope(const char *text, const struct reader *reader)
{
    json_auto_t *url = type_https_url.convert(text, reader);
    return url || text_in(text, (const char *const[]){"email", "openid", "profile", NULL}) ? json_string(text)
                                                                                           : NULL;
}

static json_t *to_role(const char *text, UNUSED const struct reader *reader)
{
    return strstr(text, "roles/") ? text_if_made_of(text, TEXT_ALNUM "-_./", 1, 256) : NULL;
}

static const struct field settings_fields[] = {
    {.name = "service_account",
     &(const struct type){"the address of the account to lend, such as agent@PROJECT.iam.gserviceaccount.com",
                          .convert = to_account},
     .required = true},
    {.name = "project", &(const struct type){"the project's id", .convert = to_project}, .required = true},
    {.name = "project_number", &(const struct type){"the project's number", .convert = to_project_number}},
    {.name = "key", &type_secret},
    {.name = "key_account",
     &(const struct type){"the address of the account that the key belongs to", .convert = to_key_account}},
    {.name = "source",
     &(const struct type){"command:PROGRAM ARGUMENTS, web-identity:REFERENCE or oidc:PROVIDER",
                          .convert = to_source}},
    {.name = "audience",
     &(const struct type){"//iam.googleapis.com/projects/NUMBER/locations/global/workloadIdentityPools/POOL/"
                          "providers/NAME",
                          .convert = to_pool}},
    {0},
};

static const struct field rule_fields[] = {
    {.name = "bucket",
     &(const struct type){"a bucket's name, with no slash and so no ${repo}", .convert = to_bucket},
     .required = true},
    {.name = "role",
     &(const struct type){"a role, such as roles/storage.objectViewer", .convert = to_role},
     .required = true},
    {.name = "condition", &type_template},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "scopes",
     LIST_OF((&(const struct type){"a scope, such as https://www.googleapis.com/auth/cloud-platform",
                                   .convert = to_scope}))},
    {.name = "access_boundary", LIST_OF(&(const struct type){.fields = rule_fields})},
    {.name = "hosts", LIST_OF(&type_service_host)},
    {.name = "registries", LIST_OF(&type_service_host)},
    {.name = "clusters", &type_clusters},
    {0},
};

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    const char *key = json_text_at(settings, "key");
    const char *source = json_text_at(settings, "source");
    if (!key == !source)
        return schema_reject(reader, node, "source", "write exactly one of key and source");
    if (!(source && text_after(source, "web-identity:")) != !json_text_at(settings, "audience"))
        return schema_reject(reader, node, "audience",
                             "names the pool that trusts a web identity; write both, or neither");
    if (!(key && ref_only_signs(key)) != !json_text_at(settings, "key_account"))
        return schema_reject(
            reader, node, "key_account",
            "says whose key is in a token or a KMS; write it with such a key, and only then");
    cloud_note_source(reader, node, settings, "source");
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (json_number_at(grant, "ttl") > TTL_MOST)
        return schema_reject(reader, node, "ttl",
                             "is longer than Google's tokens last; write 1h or less, or up to 12h where the "
                             "organisation allows that");
    if (cloud_refuse_empty(reader, node, grant, "scopes") < 0 ||
        cloud_refuse_empty(reader, node, grant, "access_boundary") < 0)
        return -1;
    if (json_array_size(json_object_get(grant, "access_boundary")) > RULES_MAX)
        return schema_reject(reader, node, "access_boundary", "Google takes %d rules at most; remove some",
                             RULES_MAX);
    if (json_object_get(grant, "access_boundary") &&
        (json_object_get(grant, "registries") || json_object_get(grant, "clusters")))
        return schema_reject(
            reader, node, "access_boundary",
            "works for Cloud Storage alone; give registries and clusters a provider of their own");
    cloud_default(grant, "scopes", json_pack("[s]", "https://www.googleapis.com/auth/cloud-platform"));
    cloud_list_hosts(grant);
    return 0;
}

static char *describe(const json_t *settings, const json_t *loan)
{
    AUTO_FREE char *account =
        template_show(json_text_at(settings, "service_account"), json_text_or(loan, "repo", ""));
    return xasprintf(
        "Google account %s from %s (%s; %s, cannot be revoked)", account, json_text_at(loan, "provider"),
        json_object_get(loan, "access_boundary") ? "within an access boundary" : "the whole account",
        duration_format(json_number_at(loan, "ttl")).text);
}

const struct provider_kind gcp_kind = {
    .type = "gcp",
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .logins = (const char *const[]){"~/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS",
                                    NULL},
};
