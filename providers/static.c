/* `type: static`: a long-lived secret, which the gateway adds to requests. Nothing is minted or revoked. */
#include "common/policy/loans.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "providers/github_api.h"

#include <string.h>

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

const struct provider_ops static_ops = {.type = "static", .mint = mint, .check = check};
