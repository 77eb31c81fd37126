/* `type: remote`: credentials from the organisation's service, by RFC 8693. */
#include "providers/remote.h"
#include "common/clock.h"
#include "common/endpoint.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/lending.h"
#include "common/repo.h"
#include "common/text.h"

#include <assert.h>
#include <string.h>

#ifdef PROVIDER_KEYS

#define LENDS_DEFAULT "github-app"
#define TYPES_MAX 32
#define FIELDS_MAX 64

static const struct provider_kind *lent_kind(const json_t *settings)
{
    return provider_kind_named(json_text_or(settings, "lends", LENDS_DEFAULT));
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

/* list_served_types completes these three tables. */
static const char *lendable[TYPES_MAX];
static struct field grant_fields[FIELDS_MAX];
static struct field settings_fields[FIELDS_MAX] = {
    {.name = "url", &type_https_url, .required = true},
    {.name = "lends",
     &(const struct type){"its type in the service's policy, such as github-app, gitlab or aws",
                          .choices = lendable}},
    {.name = "provider", &(const struct type){"its name in the service's policy", .convert = to_name}},
    {.name = "audience", &(const struct type){"the service's domain", .convert = to_audience}},
    {.name = "identity", &type_secret},
    {.name = "certificate", &type_secret},
    {.name = "certificate_key", &type_secret},
};

static void add_later_field(struct field *fields, const char *name)
{
    size_t i = 0;
    while (fields[i].name && !text_equal(fields[i].name, name))
        i++;
    assert(i + 1 < FIELDS_MAX && (!fields[i].name || fields[i].type == &type_later));
    fields[i] = (struct field){.name = name, &type_later};
}

/* Before main, so that whoever reads a table finds it whole. */
__attribute__((constructor)) static void list_served_types(void)
{
    size_t count = 0;
    for (const struct provider_kind *const *kind = provider_kinds; *kind; kind++) {
        if (!(*kind)->served)
            continue;
        assert(count + 1 < TYPES_MAX);
        lendable[count++] = (*kind)->type;
        STRV_EACH (name, (*kind)->served->settings)
            add_later_field(settings_fields, name);
        STRV_EACH (name, (*kind)->served->grant)
            add_later_field(grant_fields, name);
    }
}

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
    const struct provider_kind *lent = lent_kind(settings);
    if (adopt(reader, node, lent->settings, lent->served->settings, settings) < 0)
        return -1;
    struct endpoint service;
    const char *path = NULL;
    (void)endpoint_from_url(json_text_at(settings, "url"), &service, &path);
    cloud_default(settings, "audience", json_string(endpoint_format(&service, PORT_HTTPS).text));
    cloud_default(settings, "lends", json_string(lent->type));
    if (lent->served->default_settings)
        lent->served->default_settings(settings);
    return finish_identity(reader, node, settings);
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    const struct provider_kind *lent = lent_kind(provider_named(reader, json_text_at(grant, "provider")));
    if (adopt(reader, node, lent->grant_fields, lent->served->grant, grant) < 0)
        return -1;
    if (node_at(node, "who"))
        return schema_reject(reader, node, "who",
                             "would have the service lend from another service, under one identity for all "
                             "its callers; give the service a provider that mints");
    if (lent->served->default_grant)
        lent->served->default_grant(grant);
    json_object_set_new(grant, "remote", json_true());
    return lent->finish_grant(reader, node, grant);
}

static char *describe(const json_t *settings, const json_t *loan)
{
    const struct provider_kind *lent = lent_kind(settings);
    const char *service = text_after(json_text_at(settings, "url"), "https://");
    AUTO_FREE char *terms = lent->forge ? forge_loan_describe(loan, json_number_at(loan, "ttl"))
                                        : xasprintf("%s from %s (up to %s%s, cannot be revoked)",
                                                    lent->served->what, json_text_at(loan, "provider"),
                                                    duration_format(json_number_at(loan, "ttl")).text,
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

#else /* The calls. */

#define PUSH_PATTERNS_MAX 256

/* Takes the token, whatever else is wrong with the reply. */
static int take_token(const struct provider *provider, const struct http_reply *reply, int64_t longest_s,
                      struct credential *credential, struct error *error)
{
    const char *lends = json_text_at(provider->settings, "lends");
    if (issuer_accept(&remote_issuer, json_text_at(reply->json, "access_token"),
                      json_number_at(reply->json, "expires_in"), longest_s, credential, error) < 0)
        return -1;
    credential->username = provider_kind_named(lends)->served->username;
    credential->details = json_pack("{ss ss*}", "service", json_text_at(provider->settings, "url"), "request",
                                    remote_request_id(reply));
    if (!text_equal(json_text_at(reply->json, "provider_type"), lends))
        return fail(error,
                    "the token service's provider is not of type %s; correct lends or provider in "
                    "providers.%s",
                    lends, provider->name);
    return 0;
}

/* The permissions in a reply's scope. NULL if there are none, or if one was not asked for. */
static json_t *granted_within(const json_t *loan, const char *scope)
{
    json_auto_t *granted = json_object();
    AUTO_FREE char *copy = xstrdup(scope);
    for (char *rest = copy, *level = NULL; (level = strsep(&rest, " "));) {
        const char *name = strsep(&level, ":");
        const char *asked = json_text_at(json_object_get(loan, "permissions"), name);
        if (permission_rank(level) == 0 || permission_rank(level) > permission_rank(asked))
            return NULL;
        json_object_set_new(granted, name, json_string(level));
    }
    return TAKE(granted);
}

/* A rule that this release does not know could not be kept, so it makes the whole unusable. */
static bool are_rules(json_t *rules)
{
    static const char *const keys[] = {"permissions", "deliver", "push", "otherwise", NULL};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (rules, key, value)
        if (!text_in(key, keys))
            return false;
    json_t *push = json_object_get(rules, "push");
    JSON_EACH (pattern, push)
        if (!json_is_string(pattern) || json_string_length(pattern) > REPO_PATH_MAX)
            return false;
    return json_is_object(json_object_get(rules, "permissions")) && json_text_at(rules, "deliver") &&
           (!push || json_is_array(push));
}

static int mint_for_forge(struct provider *provider, const struct mint_request *request,
                          struct credential *credential, struct error *error)
{
    AUTO_REPLY struct http_reply reply = {0};
    if (remote_exchange(provider, request, &reply, error) < 0 ||
        take_token(provider, &reply, INT32_MAX, credential, error) < 0)
        return -1;
    json_t *rules = json_object_get(reply.json, "rules");
    json_auto_t *granted = granted_within(request->loan, json_text_or(reply.json, "scope", ""));
    if (!granted)
        return issuer_malformed(&remote_issuer, "has a wider scope than was asked for, or none", error);
    if (!are_rules(rules))
        return fail(error,
                    "the token service sent no rules, or rules that this release cannot keep; upgrade stint");
    if (json_array_size(json_object_get(rules, "push")) > PUSH_PATTERNS_MAX)
        return fail(error, "the token service's grant has over %d patterns in push; have it use * for many",
                    PUSH_PATTERNS_MAX);
    if (text_equal(json_text_at(request->loan, "deliver"), "token") &&
        !text_equal(json_text_at(rules, "deliver"), "token"))
        return fail(error, "the token service lets this token be used only under its push and API rules; use "
                           "`stint run`, without \"deliver: token\" in the grant");
    json_object_update_new(credential->details, json_pack("{sO sO}", "granted", granted, "rules", rules));
    return 0;
}

static int take_aws_keys(const json_t *parts, struct credential *credential, struct error *error)
{
    static const char *const keys[] = {"AccessKeyId", "SecretAccessKey", "SessionToken", NULL};
    credential->parts = json_object();
    STRV_EACH (key, keys) {
        if (!is_token(json_text_at(parts, key)))
            return issuer_malformed(&remote_issuer, "lacks a part of the AWS session", error);
        json_object_set(credential->parts, key, json_object_get(parts, key));
    }
    return json_object_set(credential->details, "access_key_id", json_object_get(parts, keys[0]));
}

static int mint_for_cloud(struct provider *provider, const struct mint_request *request,
                          struct credential *credential, struct error *error)
{
    bool registry = request->variant && text_after(request->variant, VARIANT_REGISTRY);
    AUTO_REPLY struct http_reply reply = {0};
    if (remote_exchange(provider, request, &reply, error) < 0 ||
        take_token(provider, &reply, json_number_at(request->loan, registry ? "lasts" : "ttl"), credential,
                   error) < 0)
        return -1;
    bool session = text_equal(json_text_at(provider->settings, "lends"), "aws") && !request->variant;
    return session ? take_aws_keys(json_object_get(reply.json, "parts"), credential, error) : 0;
}

const struct provider_ops remote_ops = {
    .mint = mint_for_forge,
    .revoke = remote_revoke,
    .check = remote_check,
};

const struct provider_ops remote_cloud_ops = {
    .outlasts = true,
    .mint = mint_for_cloud,
    .check = remote_check,
};

#endif
