/* `type: example`: tokens by OAuth's client credentials. It is the pattern for a file in providers/types/. */
#include "common/policy/cloud_kind.h"
#include "common/secret_ref.h"
#include "providers/encode.h"
#include "providers/issuer.h"

#ifdef PROVIDER_KEYS

static const struct field settings_fields[] = {
    {.name = "token_url", &type_https_url, .required = true},
    {.name = "client", &type_text, .required = true},
    {.name = "secret", &type_secret, .required = true},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "scope", &type_text, .required = true},
    {.name = "token_file", &type_variable, .required = true},
    {.name = "hosts", LIST_OF(&type_service_host)},
    {0},
};

static int finish_settings(UNUSED struct reader *reader, UNUSED const struct node *node,
                           UNUSED json_t *settings)
{
    return 0;
}

static int finish_grant(UNUSED struct reader *reader, UNUSED const struct node *node, json_t *grant)
{
    cloud_list_hosts(grant);
    return 0;
}

static char *describe(UNUSED const json_t *settings, const json_t *loan)
{
    return xasprintf("a token from %s (%s; cannot be revoked)", json_text_at(loan, "provider"),
                     json_text_at(loan, "scope"));
}

static const struct served served = {
    .settings = KEYS("client"),
    .grant = KEYS("token_file", "hosts"),
    .what = "a token",
};

const struct provider_kind example_kind = {
    .type = "example",
    .clients = CLIENTS_ANY,
    .served = &served,
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
};

#else /* The calls. */

static const struct remedy remedies[] = {
    {"invalid_client", "check client and secret"},
    {NULL, "check token_url and scope"},
};

static const struct issuer server = {"the token server", oauth_error_code, .remedies = remedies};

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    AUTO_BUF struct buf secret = BUF(SECRET_MAX);
    if (provider_token(provider, "secret", &secret, error) < 0)
        return -1;
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "grant_type", "client_credentials");
    form_add(&form, "client_id", json_text_at(provider->settings, "client"));
    form_add(&form, "client_secret", secret.data);
    form_add(&form, "scope", json_text_at(request->loan, "scope"));
    if (form.full)
        return fail(error, "the request to the token server is too large; shorten scope");
    struct http_request call = {.method = "POST",
                                .url = json_text_at(provider->settings, "token_url"),
                                .headers = (const char *const[]){FORM_TYPE, NULL},
                                .body = buf_text(&form)};
    AUTO_REPLY struct http_reply reply = {0};
    if (issuer_call(&server, provider->network, &call, &reply, error) < 0)
        return -1;
    return issuer_accept(&server, json_text_at(reply.json, "access_token"),
                         json_number_at(reply.json, "expires_in"), json_number_at(request->loan, "ttl"),
                         credential, error);
}

static int check(struct provider *provider, struct error *error)
{
    AUTO_BUF struct buf secret = BUF(SECRET_MAX);
    return provider_token(provider, "secret", &secret, error);
}

const struct provider_ops example_ops = {.outlasts = true, .mint = mint, .check = check};

#endif
