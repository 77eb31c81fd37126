/* `type: static`: a long-lived secret, which the gateway adds to requests. Nothing is minted or revoked. */
#include "common/policy/kind.h"
#include "common/policy/lending.h"
#include "common/policy/loans.h"
#include "common/repo.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "providers/github_api.h"

#include <string.h>

#ifdef PROVIDER_KEYS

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

/* Not served: a secret with no end and no scope never leaves the machine that holds it. */
const struct provider_kind static_kind = {
    .type = "static",
    .settings = settings_fields,
    .grant_fields = forge_grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
};

#else /* The calls. */

/* The gateway finds a secret in replies by its text, and a very short one would be found everywhere. */
#define SECRET_LEAST 8
#define SECRET_MOST (8 * KIB)
/* Longer than any run, so that it is read and logged once. */
#define LIFETIME_S (INT64_C(10) * 365 * 24 * 3600)

static int read_secret(const struct provider *provider, struct buf *secret, struct error *error)
{
    if (provider_secret(provider, "secret", secret, error) < 0)
        return -1;
    while (secret->len > 0 && strchr(" \t\r\n", secret->data[secret->len - 1]))
        buf_truncate(secret, secret->len - 1);
    if (secret->len >= SECRET_LEAST && secret->len <= SECRET_MOST &&
        !text_has_control(secret->data, secret->len))
        return 0;
    error_set(error, "it is not one line of %d to %zu characters; have it hold the secret alone",
              SECRET_LEAST, SECRET_MOST);
    return provider_blame(provider, "secret", error);
}

static int ask_github(const struct provider *provider, const struct buf *token, struct http_reply *reply,
                      struct error *error)
{
    static const struct github_call call = {.method = "GET", .path = "/user"};
    if (github_call_with(provider, &call, token->data, reply, error) < 0)
        return -1;
    if (reply->status == 200)
        return 0;
    /* Its own words could quote the token, which has no shape to know it by. */
    return fail(error, "GitHub answered %ld to the token of %s; %s", reply->status, provider->name,
                reply->status == 401 ? "sign in again outside the sandbox, or replace the token"
                                     : "check that it is a personal token, and try again");
}

/* The gateway does not see which files a push changes, so only the token itself could refuse a workflow. */
static int check_scopes(const struct provider *provider, const json_t *loan, const struct buf *token,
                        struct error *error)
{
    if (!loan_permits(loan, "contents", "write") || loan_permits(loan, "workflows", "write"))
        return 0;
    AUTO_REPLY struct http_reply reply = {0};
    if (ask_github(provider, token, &reply, error) < 0)
        return -1;
    /* For a token that has permissions in place of scopes, the header is missing or empty. */
    const char *scopes = json_text_or(reply.headers, "x-oauth-scopes", "");
    bool says = scopes[strspn(scopes, " \t")];
    if (says && !strstr(scopes, "workflow"))
        return 0;
    return fail(
        error,
        "the token of %s %s, so the command could push a workflow file, which would run in CI with "
        "CI's secrets. A person can accept that with \"workflows: write\" in the permissions of %s, or "
        "use a classic token without that scope (`gh auth refresh --remove-scopes workflow`)",
        provider->name, says ? "has the workflow scope" : "does not say whether it has the workflow scope",
        json_text_or(loan, "rule", "its grant"));
}

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    AUTO_BUF struct buf secret = BUF(SECRET_MAX);
    if (read_secret(provider, &secret, error) < 0 ||
        check_scopes(provider, request->loan, &secret, error) < 0)
        return -1;
    *credential = (struct credential){
        .secret = BUF(SECRET_MAX),
        .username = "x-access-token",
        .lifetime_s = LIFETIME_S,
        .details =
            json_pack("{sb sO}", "static", true, "target", json_object_get(provider->settings, "host")),
    };
    return buf_add(&credential->secret, secret.data, secret.len);
}

static int check(struct provider *provider, struct error *error)
{
    AUTO_BUF struct buf secret = BUF(SECRET_MAX);
    AUTO_REPLY struct http_reply reply = {0};
    if (read_secret(provider, &secret, error) < 0)
        return -1;
    return json_object_get(provider->settings, "forge") ? ask_github(provider, &secret, &reply, error) : 0;
}

const struct provider_ops static_ops = {.mint = mint, .check = check};

#endif
