/* `type: azure`: an application's tokens from Microsoft Entra, one for each resource. */
#include "common/clock.h"
#include "common/io.h"
#include "common/policy/cloud_kind.h"
#include "common/secret_ref.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/issuer.h"
#include "providers/jwt.h"
#include "providers/oidc.h"

#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>

#ifdef PROVIDER_KEYS

#define LIFE_S 5400 /* Entra picks a lifetime between 60 and 90 minutes. */
#define RESOURCES_MAX 16

static json_t *to_id(const char *text, UNUSED const struct reader *reader)
{
    return strchr(TEXT_ALNUM, text[0]) ? text_if_made_of(text, TEXT_ALNUM "-.", 1, 253) : NULL;
}

static json_t *to_source(const char *text, const struct reader *reader)
{
    AUTO_FREE char *source = web_identity_ref_parse(text, reader->folder);
    return source ? json_string(source) : NULL;
}

static json_t *to_resource(const char *text, UNUSED const struct reader *reader)
{
    return text_ends_with(text, "/.default") ? NULL : text_if_made_of(text, TEXT_ALNUM "-_.:/", 3, 256);
}

static const struct field settings_fields[] = {
    {.name = "tenant_id", &(const struct type){"the directory's id", .convert = to_id}, .required = true},
    {.name = "client_id", &(const struct type){"the application's id", .convert = to_id}, .required = true},
    {.name = "key", &type_secret},
    {.name = "certificate", &type_secret},
    {.name = "source", &(const struct type){"web-identity:REFERENCE or oidc:PROVIDER", .convert = to_source}},
    {.name = "authority", &type_https_url},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "resources",
     &(const struct type){"a list such as [https://storage.azure.com]",
                          .item = &(const struct type){"a resource such as https://storage.azure.com, "
                                                       "without /.default",
                                                       .convert = to_resource}},
     .required = true},
    {.name = "hosts", LIST_OF(&type_service_host)},
    {0},
};

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    if (!json_object_get(settings, "key") == !json_object_get(settings, "source"))
        return schema_reject(reader, node, "source", "write exactly one of key and source");
    if (!json_object_get(settings, "key") != !json_object_get(settings, "certificate"))
        return schema_reject(reader, node, "certificate", "goes with key; write both, or neither");
    cloud_default(settings, "authority", json_string("https://login.microsoftonline.com"));
    cloud_note_source(reader, node, settings, "source");
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (!node_at(node, "ttl"))
        json_object_set_new(grant, "ttl", json_integer(LIFE_S));
    if (json_number_at(grant, "ttl") < LIFE_S)
        return schema_reject(
            reader, node, "ttl",
            "cannot be kept, since Azure's tokens last up to 90m and can be neither shortened "
            "nor revoked; remove it");
    json_t *resources = json_object_get(grant, "resources");
    if (json_array_size(resources) == 0 || json_array_size(resources) > RESOURCES_MAX)
        return schema_reject(reader, node, "resources", "name from 1 to %d resources", RESOURCES_MAX);
    json_object_set(grant, "variants", resources);
    cloud_list_hosts(grant);
    return 0;
}

static char *describe(UNUSED const json_t *settings, const json_t *loan)
{
    AUTO_BUF struct buf resources = BUF(8 * KIB);
    JSON_EACH (resource, json_object_get(loan, "resources"))
        buf_printf(&resources, "%s%s", resources.len ? ", " : "", json_string_value(resource));
    return xasprintf("Azure tokens from %s (%s; up to %s, cannot be shortened or revoked)",
                     json_text_at(loan, "provider"), buf_text(&resources),
                     duration_format(json_number_at(loan, "ttl")).text);
}

static const struct served served = {
    .settings = KEYS("client_id"),
    .grant = KEYS("resources", "hosts"),
    .what = "Azure tokens",
};

const struct provider_kind azure_kind = {
    .type = "azure",
    .clients = "azure",
    .served = &served,
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .logins = (const char *const[]){"~/.azure", "$AZURE_CONFIG_DIR", NULL},
};

#else /* The calls. */

#define BACKDATE_S 60
#define ASSERTION_LIFE_S 300
#define UNTRUSTED "no federated credential of the application matches; check its issuer, subject and audience"

/* The AADSTS number says more than the OAuth error does. */
static const char *error_code(const struct http_reply *reply)
{
    static _Thread_local char code[32];
    json_int_t number = json_integer_value(json_array_get(json_object_get(reply->json, "error_codes"), 0));
    (void)snprintf(code, sizeof(code), "AADSTS%lld", (long long)number);
    return number > 0 ? code : json_text_at(reply->json, "error");
}

static const struct remedy remedies[] = {
    {"AADSTS700027", "it does not accept the certificate; upload it to the application, and check that key "
                     "belongs to it"},
    {"AADSTS700024", "the assertion has expired; check this machine's clock, or renew the source's token"},
    {"AADSTS700016", "the directory has no such application; check client_id and tenant_id"},
    {"AADSTS90002", "there is no such directory; check tenant_id"},
    {"AADSTS500011", "the directory has no such resource; check resources"},
    {"AADSTS70021", UNTRUSTED},
    {"AADSTS700211", UNTRUSTED},
    {"AADSTS700212", UNTRUSTED},
    {"AADSTS700213", UNTRUSTED},
    {NULL, "look the code up at https://login.microsoftonline.com/error"},
};

static const struct issuer entra = {"Entra", error_code, .remedies = remedies};

static char *tenant_url(const struct provider *provider, const char *path)
{
    return xasprintf("%s/%s/%s", json_text_at(provider->settings, "authority"),
                     json_text_at(provider->settings, "tenant_id"), path);
}

static json_t *certificate_header(const struct provider *provider, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    if (provider_secret(provider, "certificate", &pem, error) < 0)
        return NULL;
    char no_passphrase[] = "";
    BIO *source = BIO_new_mem_buf(buf_text(&pem), (int)pem.len);
    X509 *certificate = source ? PEM_read_bio_X509(source, NULL, NULL, no_passphrase) : NULL;
    unsigned char *der = NULL;
    int len = certificate ? i2d_X509(certificate, &der) : 0;
    json_t *header = len > 0 ? json_pack("{so}", "x5t#S256", jwt_thumbprint(der, (size_t)len)) : NULL;
    OPENSSL_free(der);
    X509_free(certificate);
    BIO_free(source);
    if (!header) {
        error_set(error, "it holds no PEM certificate; use the one that was uploaded to the application");
        (void)provider_blame(provider, "certificate", error);
    }
    return header;
}

static int sign_assertion(const struct provider *provider, const char *url, struct buf *jwt,
                          struct error *error)
{
    json_auto_t *header = certificate_header(provider, error);
    AUTO_SIGNING_KEY struct signing_key *signer = header ? signing_key_open(provider, "key", error) : NULL;
    if (!signer)
        return -1;
    char id[33];
    if (random_hex(id, sizeof(id)) < 0)
        return fail_errno(error, "cannot make an id for the assertion");
    const char *client = json_text_at(provider->settings, "client_id");
    json_int_t now = time(NULL);
    json_auto_t *claims = json_pack("{ss ss ss ss sI sI sI}", "aud", url, "iss", client, "sub", client, "jti",
                                    id, "iat", now, "nbf", now - BACKDATE_S, "exp", now + ASSERTION_LIFE_S);
    return jwt_sign(signer, PADDING_PSS, header, claims, jwt, error);
}

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    if (!request->variant)
        return fail(error, "an Azure token is for one resource; name one that the grant lists");
    AUTO_FREE char *url = tenant_url(provider, "oauth2/v2.0/token");
    AUTO_BUF struct buf assertion = BUF(ISSUER_TOKEN_MAX);
    if ((json_text_at(provider->settings, "key")
             ? sign_assertion(provider, url, &assertion, error)
             : web_identity_read(provider, request, &assertion, error)) < 0)
        return -1;

    AUTO_FREE char *scope = xasprintf("%s/.default", request->variant);
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "grant_type", "client_credentials");
    form_add(&form, "client_id", json_text_at(provider->settings, "client_id"));
    form_add(&form, "scope", scope);
    form_add(&form, "client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    form_add(&form, "client_assertion", assertion.data);
    struct http_request call = {.method = "POST",
                                .url = url,
                                .headers = (const char *const[]){FORM_TYPE, NULL},
                                .body = buf_text(&form)};
    AUTO_REPLY struct http_reply reply = {0};
    if (issuer_call(&entra, provider->network, &call, &reply, error) < 0)
        return -1;
    credential->details = json_pack("{sO}", "client_id", json_object_get(provider->settings, "client_id"));
    return issuer_accept(&entra, json_text_at(reply.json, "access_token"),
                         json_number_at(reply.json, "expires_in"), json_number_at(request->loan, "ttl"),
                         credential, error);
}

static int check(struct provider *provider, struct error *error)
{
    AUTO_FREE char *url = tenant_url(provider, "v2.0" OIDC_DISCOVERY_PATH);
    AUTO_BUF struct buf assertion = BUF(ISSUER_TOKEN_MAX);
    if ((json_text_at(provider->settings, "key") ? sign_assertion(provider, url, &assertion, error)
                                                 : web_identity_check(provider, error)) < 0)
        return -1;
    struct http_request call = {.method = "GET", .url = url};
    AUTO_REPLY struct http_reply reply = {0};
    return issuer_call(&entra, provider->network, &call, &reply, error);
}

const struct provider_ops azure_ops = {
    .outlasts = true,
    .mint = mint,
    .check = check,
};

#endif
