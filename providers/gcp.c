/* `type: gcp`: access tokens of a service account, by impersonation. */
#include "common/source_ref.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/issuer.h"
#include "providers/jwt.h"
#include "providers/oidc.h"
#include "providers/secret.h"

#include <string.h>

#define OAUTH_URL "https://oauth2.googleapis.com/token"
#define STS_URL "https://sts.googleapis.com/v1/token"
#define ACCOUNTS_URL "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/"
#define SOURCE_SCOPE "https://www.googleapis.com/auth/cloud-platform"
#define TOKEN_TYPE "urn:ietf:params:oauth:token-type:"
#define BACKDATE_S 60
#define ASSERTION_LIFE_S 600

static const char *error_code(const struct http_reply *reply)
{
    return json_text_or(json_object_get(reply->json, "error"), "status", json_text_at(reply->json, "error"));
}

static const struct remedy remedies[] = {
    {"PERMISSION_DENIED", "the source may not impersonate the account; give it "
                          "roles/iam.serviceAccountTokenCreator there, and enable the IAM Credentials API"},
    {"UNAUTHENTICATED", "the source's login has expired; log in again outside the sandbox, as with `gcloud "
                        "auth login`"},
    {"NOT_FOUND", "there is no such account; check service_account"},
    {"INVALID_ARGUMENT", "check scopes, and that ttl is 1h or less unless the organisation allows more"},
    {"invalid_grant",
     "it does not accept the source; check that the key is still active, or the pool's issuer "
     "and conditions, and this machine's clock"},
    {"unauthorized_client",
     "the pool's attribute condition refuses the token; match it to the token's claims"},
    {"invalid_target", "there is no such pool or provider; check audience"},
    {"invalid_request", "check access_boundary and audience"},
    {NULL, "check the provider's settings"},
};

static const struct issuer google = {"Google", error_code, .remedies = remedies};

static int post(const struct provider *provider, const char *url, const char *bearer, const struct buf *body,
                struct http_reply *reply, struct error *error)
{
    if (body->full)
        return fail(error, "the request to Google is too large; shorten scopes and access_boundary");
    const char *headers[] = {bearer ? "Content-Type: application/json" : FORM_TYPE, NULL};
    struct http_request request = {
        .method = "POST", .url = url, .headers = headers, .bearer = bearer, .body = buf_text(body)};
    return issuer_call(&google, provider->network, &request, reply, error);
}

static int token_for_form(const struct provider *provider, const char *url, const struct buf *form,
                          struct buf *token, struct error *error)
{
    AUTO_REPLY struct http_reply reply = {0};
    if (post(provider, url, NULL, form, &reply, error) < 0)
        return -1;
    const char *text = json_text_at(reply.json, "access_token");
    return is_token(text) && buf_add_text(token, text) == 0
               ? 0
               : issuer_malformed(&google, "holds no usable credential", error);
}

static void add_exchange(struct buf *form, const char *subject_type, const char *subject)
{
    form_add(form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    form_add(form, "requested_token_type", TOKEN_TYPE "access_token");
    form_add(form, "subject_token_type", subject_type);
    form_add(form, "subject_token", subject);
}

/* Also gives the key file's content in `file`. */
static struct signing_key *open_key(const struct provider *provider, json_t **file, struct error *error)
{
    if (ref_only_signs(json_text_at(provider->settings, "key")))
        return signing_key_open(provider, "key", error);
    AUTO_BUF struct buf stored = BUF(SECRET_MAX);
    if (provider_secret(provider, "key", &stored, error) < 0)
        return NULL;
    *file = json_parse_object(buf_text(&stored), stored.len);
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    buf_add_text(&pem, json_text_or(*file, "private_key", ""));
    error_set(error, "it is not the JSON key of a service account; use the file as Google made it");
    struct signing_key *signer =
        pem.len && json_text_at(*file, "client_email") ? signing_key_from_pem(&pem, error) : NULL;
    if (!signer)
        (void)provider_blame(provider, "key", error);
    return signer;
}

static int source_from_key(const struct provider *provider, struct buf *token, struct error *error)
{
    json_auto_t *file = NULL;
    AUTO_SIGNING_KEY struct signing_key *signer = open_key(provider, &file, error);
    if (!signer)
        return -1;
    json_int_t now = time(NULL);
    json_auto_t *header = json_pack("{ss*}", "kid", json_text_at(file, "private_key_id"));
    json_auto_t *claims =
        json_pack("{ss ss ss sI sI}", "iss",
                  json_text_or(provider->settings, "key_account", json_text_at(file, "client_email")), "aud",
                  OAUTH_URL, "scope", SOURCE_SCOPE, "iat", now - BACKDATE_S, "exp", now + ASSERTION_LIFE_S);
    AUTO_BUF struct buf jwt = BUF(ISSUER_TOKEN_MAX);
    if (jwt_sign(signer, PADDING_PKCS1, header, claims, &jwt, error) < 0)
        return -1;
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    form_add(&form, "assertion", jwt.data);
    return token_for_form(provider, OAUTH_URL, &form, token, error);
}

static int source_from_pool(const struct provider *provider, const struct mint_request *request,
                            struct buf *token, struct error *error)
{
    AUTO_BUF struct buf jwt = BUF(ISSUER_TOKEN_MAX);
    if (web_identity_read(provider, request, &jwt, error) < 0)
        return -1;
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    add_exchange(&form, TOKEN_TYPE "jwt", jwt.data);
    form_add(&form, "audience", json_text_at(provider->settings, "audience"));
    form_add(&form, "scope", SOURCE_SCOPE);
    return token_for_form(provider, STS_URL, &form, token, error);
}

/* The broker's own token, which may impersonate the account and is never lent. */
static int source_token(const struct provider *provider, const struct mint_request *request,
                        struct buf *token, struct error *error)
{
    if (json_text_at(provider->settings, "key"))
        return source_from_key(provider, token, error);
    if (json_text_at(provider->settings, "audience"))
        return source_from_pool(provider, request, token, error);
    return secret_read_token(json_text_at(provider->settings, "source"), token, error) < 0
               ? provider_blame(provider, "source", error)
               : 0;
}

static int impersonate(const struct provider *provider, const struct mint_request *request,
                       const json_t *terms, struct credential *credential, struct error *error)
{
    AUTO_BUF struct buf source = BUF(ISSUER_TOKEN_MAX);
    if (source_token(provider, request, &source, error) < 0)
        return -1;
    int64_t ttl = json_number_at(request->loan, "ttl");
    json_auto_t *wanted = json_pack("{sO so}", "scope", json_object_get(terms, "scopes"), "lifetime",
                                    json_sprintf("%llds", (long long)ttl));
    AUTO_BUF struct buf body = BUF(REQUEST_BODY_MAX);
    compact_json_add(&body, wanted);
    AUTO_FREE char *url =
        xasprintf(ACCOUNTS_URL "%s:generateAccessToken", json_text_at(terms, "service_account"));
    AUTO_REPLY struct http_reply reply = {0};
    if (post(provider, url, source.data, &body, &reply, error) < 0)
        return -1;
    return issuer_accept(&google, json_text_at(reply.json, "accessToken"),
                         seconds_until(&reply, json_text_at(reply.json, "expireTime")), ttl, credential,
                         error);
}

static json_t *boundary_options(json_t *boundary)
{
    json_t *rules = json_array();
    JSON_EACH (rule, boundary) {
        json_t *made = json_pack("{ss+ s[s+]}", "availableResource",
                                 "//storage.googleapis.com/projects/_/buckets/", json_text_at(rule, "bucket"),
                                 "availablePermissions", "inRole:", json_text_at(rule, "role"));
        if (json_text_at(rule, "condition"))
            json_object_set_new(made, "availabilityCondition",
                                json_pack("{ss}", "expression", json_text_at(rule, "condition")));
        json_array_append_new(rules, made);
    }
    return json_pack("{s{so}}", "accessBoundary", "accessBoundaryRules", rules);
}

/* Replaces the token by one that keeps within the boundary, and ends when the first does. */
static int narrow(const struct provider *provider, json_t *boundary, struct credential *credential,
                  struct error *error)
{
    json_auto_t *options = boundary_options(boundary);
    AUTO_BUF struct buf text = BUF(REQUEST_BODY_MAX);
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    compact_json_add(&text, options);
    add_exchange(&form, TOKEN_TYPE "access_token", credential->secret.data);
    form_add(&form, "options", buf_text(&text));
    form.full = form.full || text.full;
    buf_clear(&credential->secret);
    return token_for_form(provider, STS_URL, &form, &credential->secret, error);
}

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    json_auto_t *terms =
        filled_in(provider->settings, (const char *const[]){"service_account", NULL}, request, error);
    json_auto_t *limits =
        filled_in(request->loan, (const char *const[]){"scopes", "access_boundary", NULL}, request, error);
    if (!terms || !limits)
        return -1;
    json_object_update(terms, limits);
    if (strchr(json_text_at(terms, "service_account"), '/'))
        return fail(error,
                    "service_account has a slash once it is filled in; use ${name} in place of ${owner}");
    json_t *boundary = json_object_get(terms, "access_boundary");
    if (impersonate(provider, request, terms, credential, error) < 0 ||
        (boundary && narrow(provider, boundary, credential, error) < 0))
        return -1;
    credential->username = "oauth2accesstoken";
    credential->details = TAKE(terms);
    return 0;
}

static int check(struct provider *provider, struct error *error)
{
    AUTO_BUF struct buf token = BUF(ISSUER_TOKEN_MAX);
    return json_text_at(provider->settings, "audience") ? web_identity_check(provider, error)
                                                        : source_token(provider, NULL, &token, error);
}

const struct provider_ops gcp_ops = {
    .type = "gcp",
    .outlasts = true,
    .mint = mint,
    .check = check,
};
