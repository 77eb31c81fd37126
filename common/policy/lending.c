/* The sections `providers` and `grants`, whose keys depend on each provider's type. */
#include "common/policy/lending.h"

#include "common/clock.h"
#include "common/options.h"
#include "common/policy/caller_loans.h"
#include "common/policy/claim_repo.h"
#include "common/policy/kind.h"
#include "common/policy/loans.h"
#include "common/policy/sections.h"
#include "common/repo.h"
#include "common/text.h"

#include <string.h>

#define TTL_DEFAULT (15 * 60)
#define ALSO_READ_MAX 1000

static json_t *to_provider_name(const char *text, UNUSED const struct reader *reader)
{
    return text_made_of(text, TEXT_ALNUM "-_") && strlen(text) <= 32 ? json_string(text) : NULL;
}

static const struct type type_provider_name = {"a name of up to 32 letters, digits, - and _",
                                               .convert = to_provider_name};

static json_t *unknown_type(struct reader *reader, const struct node *node)
{
    AUTO_BUF struct buf types = BUF(KIB);
    const struct node *typed = node_at(node, "type");
    const char *near = NULL;
    for (const struct provider_kind *const *kind = provider_kinds; *kind; kind++) {
        buf_printf(&types, "%s%s", types.len ? ", " : "", (*kind)->type);
        near = typed && typed->text ? options_nearer(typed->text, near, (*kind)->type) : NULL;
    }
    if (near)
        return schema_fail(reader, node, "type", "unknown type; did you mean %s?", near);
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
     &(const struct type){"a list such as [\"acme/*\"]", .item = &type_grant_repo},
     .required = true},
    {.name = "ttl", &type_duration},
    {0},
};

const json_t *provider_named(const struct reader *reader, const char *name)
{
    const json_t *settings = json_object_get(json_object_get(reader->root, "providers"), name);
    return settings ? settings : json_object_get(json_object_get(reader->outer, "providers"), name);
}

static json_t *read_grant(struct reader *reader, const struct node *node)
{
    const struct node *provider = node_at(node, "provider");
    const char *name = provider && provider->text ? provider->text : "";
    const struct provider_kind *kind = provider_kind_of(provider_named(reader, name));
    if (!kind)
        return schema_fail(reader, node, "provider",
                           "is missing, or names no provider; write a name from under \"providers\"");

    json_auto_t *grant = schema_read_fields(
        reader, node,
        (const struct field *const[]){any_grant, caller_grant_fields, kind->grant_fields, NULL});
    if (!grant || caller_grant_finish(reader, node, grant) < 0)
        return NULL;
    if (!json_object_get(grant, "ttl"))
        json_object_set_new(grant, "ttl", json_integer(TTL_DEFAULT));
    json_object_set_new(grant, "rule", schema_place(reader, node, NULL));
    return kind->finish_grant(reader, node, grant) < 0 ? NULL : TAKE(grant);
}

const struct type type_grants = {
    .item = &(const struct type){.read = read_grant, .tables = TABLES(any_grant, caller_grant_fields)}};

static json_t *to_ref_pattern(const char *text, UNUSED const struct reader *reader)
{
    bool valid = text_after(text, "refs/") && !strpbrk(text, " ~^:?[\\") && strlen(text) <= 255;
    return valid ? json_string(text) : NULL;
}

static const struct type type_ref_pattern = {
    "a ref's full name, where * stands for any text, as in \"refs/heads/agent/*\"",
    .convert = to_ref_pattern};

const struct field forge_grant_fields[] = {
    {.name = "permissions", &type_permissions},
    {.name = "also_read", LIST_OF(&type_repo)},
    {.name = "deliver",
     &(const struct type){"proxy or token", .choices = (const char *const[]){"proxy", "token", NULL}}},
    {.name = "push", LIST_OF(&type_ref_pattern)},
    {.name = "otherwise",
     &(const struct type){"ask or deny", .choices = (const char *const[]){"ask", "deny", NULL}}},
    {0},
};

int forge_grant_finish(struct reader *reader, const struct node *node, json_t *grant)
{
    static const char *const rules[] = {"push", "otherwise", NULL};
    json_object_update_missing_new(
        grant, json_pack("{s{ss} ss}", "permissions", "contents", "read", "deliver", "proxy"));
    const json_t *permissions = json_object_get(grant, "permissions");
    if (json_object_size(permissions) == 0)
        return schema_reject(
            reader, node, "permissions",
            "is empty, which GitHub reads as all of them; name at least one, or remove the grant");
    if (json_array_size(json_object_get(grant, "also_read")) > ALSO_READ_MAX)
        return schema_reject(reader, node, "also_read",
                             "has over %d repositories; keep those that the grant's own depend on",
                             ALSO_READ_MAX);

    bool by_proxy = text_equal(json_text_at(grant, "deliver"), "proxy");
    STRV_EACH (key, rules)
        if (!by_proxy && json_object_get(grant, key))
            return schema_reject(reader, node, key,
                                 "cannot bind a token that enters the sandbox; remove it, or remove "
                                 "\"deliver: token\"");
    if (json_array_size(json_object_get(grant, "push")) > 0 &&
        permission_rank(json_text_at(permissions, "contents")) < permission_rank("write"))
        return schema_reject(reader, node, "push",
                             "has no effect on a grant that cannot write; add \"contents: write\" to "
                             "permissions, or remove it");
    if (by_proxy)
        json_object_update_missing_new(grant, json_pack("{ss}", "otherwise", "ask"));
    return 0;
}

char *forge_loan_describe(const json_t *loan, int64_t kept_ttl)
{
    AUTO_FREE char *permissions = permissions_format(json_object_get(loan, "permissions"));
    AUTO_FREE char *life = text_equal(json_text_at(loan, "deliver"), "token")
                               ? xasprintf("%s, then up to %s to finish", duration_format(kept_ttl).text,
                                           duration_format(loan_overlap(json_number_at(loan, "ttl"))).text)
                               : xstrdup("the token stays outside");
    return xasprintf("%s from %s (%s; %s)", json_text_at(loan, "repo"), json_text_at(loan, "provider"),
                     permissions, life);
}

json_t *github_api_url(const char *host)
{
    bool hosted = text_equal(host, REPO_DEFAULT_HOST) || text_ends_with(host, ".ghe.com");
    return json_sprintf(hosted ? "https://api.%s" : "https://%s/api/v3", host);
}
