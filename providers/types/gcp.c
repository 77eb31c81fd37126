/* `type: gcp`: access tokens of a service account, by impersonation. */
#include "common/clock.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/template.h"
#include "common/secret_ref.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/issuer.h"
#include "providers/jwt.h"
#include "providers/oidc.h"

#include <string.h>

#define USERNAME "oauth2accesstoken"

#ifdef PROVIDER_KEYS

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

static const struct served served = {
    .settings = KEYS("service_account", "project", "project_number"),
    .grant = KEYS("hosts", "registries", "clusters"),
    .what = "a Google account",
    .username = USERNAME,
};

const struct provider_kind gcp_kind = {
    .type = "gcp",
    .clients = "gcp",
    .served = &served,
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .logins = (const char *const[]){"~/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS",
                                    NULL},
};

#else /* The calls. */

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

static const char *const passing_codes[] = {"internal_failure", "server_error", "temporarily_unavailable",
                                            NULL};

static const struct issuer google = {"Google", error_code, .passing = passing_codes, .remedies = remedies};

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
    return provider_token(provider, "source", token, error);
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
    credential->username = USERNAME;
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
    .outlasts = true,
    .mint = mint,
    .check = check,
};

#endif
