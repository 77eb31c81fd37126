/* `type: oidc`: JWTs that name the user, the repository and the run. */
#include "providers/oidc.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/template.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/issuer.h"
#include "providers/jwt.h"

#include <string.h>

#ifdef PROVIDER_KEYS

#define TTL_MOST 3600

static json_t *to_audience(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_ALNUM "-_.:/@", 1, 512);
}

static const struct field settings_fields[] = {
    {.name = "issuer", &type_https_url, .required = true},
    {.name = "key", &type_secret, .required = true},
    {.name = "subject", &type_template},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "audience",
     &(const struct type){"the name of the service that takes the token", .convert = to_audience},
     .required = true},
    {.name = "token_file", &type_variable},
    {.name = "hosts", LIST_OF(&type_service_host)},
    {0},
};

static int finish_settings(UNUSED struct reader *reader, UNUSED const struct node *node,
                           UNUSED json_t *settings)
{
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (json_number_at(grant, "ttl") > TTL_MOST)
        return schema_reject(reader, node, "ttl",
                             "is too long for a token that cannot be revoked; write 1h or less, and longer "
                             "runs get new tokens");
    cloud_list_hosts(grant);
    return 0;
}

static char *describe(UNUSED const json_t *settings, const json_t *loan)
{
    return xasprintf("an identity token from %s (for %s; %s, cannot be revoked)",
                     json_text_at(loan, "provider"), json_text_at(loan, "audience"),
                     duration_format(json_number_at(loan, "ttl")).text);
}

static const struct served served = {
    .settings = NO_KEYS,
    .grant = KEYS("token_file", "hosts"),
    .what = "an identity token",
};

const struct provider_kind oidc_kind = {
    .type = "oidc",
    .clients = CLIENTS_ANY,
    .served = &served,
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .check_secret = cloud_check_rsa_key,
};

#else /* The calls. */

#define SOURCE_LIFE_S 300 /* Of a token that only the broker holds. */
#define BACKDATE_S 60

/* The public key as a JWK, named by its RFC 7638 thumbprint. */
static json_t *public_key(const struct signing_key *signer, struct error *error)
{
    AUTO_BUF struct buf modulus = BUF(2 * KIB);
    AUTO_BUF struct buf exponent = BUF(2 * KIB);
    if (signing_key_public(signer, &modulus, &exponent, error) < 0)
        return NULL;
    AUTO_BUF struct buf n = BUF(4 * KIB);
    AUTO_BUF struct buf e = BUF(4 * KIB);
    base64url_add(&n, modulus.data, modulus.len);
    base64url_add(&e, exponent.data, exponent.len);
    json_auto_t *key = json_pack("{ss ss ss}", "e", buf_text(&e), "kty", "RSA", "n", buf_text(&n));
    AUTO_BUF struct buf text = BUF(16 * KIB);
    compact_json_add(&text, key);
    json_object_update_new(key, json_pack("{so ss ss}", "kid", jwt_thumbprint(text.data, text.len), "alg",
                                          "RS256", "use", "sig"));
    return TAKE(key);
}

static json_t *subject(const struct provider *provider, const struct mint_request *request,
                       struct error *error)
{
    const char *repo = json_text_or(request->loan, "repo", "");
    /* With the host, since anyone can own acme/api on some other forge. */
    json_auto_t *usual =
        repo[0] ? json_sprintf("repo:%s/${repo}:user:${user}", json_text_at(request->loan, "host"))
                : json_string("user:${user}");
    json_t *chosen = json_object_get(provider->settings, "subject");
    return template_fill(chosen ? chosen : usual, &(struct template_facts){repo, request->user, request->run},
                         error);
}

static json_t *make_claims(const struct provider *provider, const struct mint_request *request,
                           const char *audience, int64_t life_s, struct error *error)
{
    char id[33];
    if (random_hex(id, sizeof(id)) < 0) {
        error_set_errno(error, "cannot make an id for the token");
        return NULL;
    }
    json_t *sub = subject(provider, request, error);
    if (!sub)
        return NULL;
    json_int_t now = time(NULL);
    return json_pack("{sO so ss ss sI sI sI ss ss ss ss}", "iss",
                     json_object_get(provider->settings, "issuer"), "sub", sub, "aud", audience, "jti", id,
                     "iat", now, "nbf", now - BACKDATE_S, "exp", now + life_s, "user", request->user, "run",
                     request->run, "forge", json_text_or(request->loan, "host", ""), "repository",
                     json_text_or(request->loan, "repo", ""));
}

/* Returns the token's claims. The key comes first, since unlocking it may take a while. */
static json_t *sign(const struct provider *provider, const struct mint_request *request, const char *audience,
                    int64_t life_s, struct buf *jwt, struct error *error)
{
    AUTO_SIGNING_KEY struct signing_key *signer = signing_key_open(provider, "key", error);
    json_auto_t *key = signer ? public_key(signer, error) : NULL;
    json_auto_t *claims = key ? make_claims(provider, request, audience, life_s, error) : NULL;
    json_auto_t *header = json_pack("{sO*}", "kid", json_object_get(key, "kid"));
    return claims && jwt_sign(signer, PADDING_PKCS1, header, claims, jwt, error) == 0 ? TAKE(claims) : NULL;
}

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    AUTO_BUF struct buf jwt = BUF(ISSUER_TOKEN_MAX);
    int64_t ttl = json_number_at(request->loan, "ttl");
    json_t *claims = sign(provider, request, json_text_at(request->loan, "audience"), ttl, &jwt, error);
    if (!claims)
        return -1;
    *credential = (struct credential){.secret = jwt,
                                      .lifetime_s = json_number_at(claims, "exp") - time(NULL),
                                      .details = json_pack("{so}", "claims", claims)};
    jwt = BUF(0);
    return 0;
}

json_t *oidc_discovery(const struct provider *provider)
{
    const char *issuer = json_text_at(provider->settings, "issuer");
    return json_pack("{ss ss+ s[s] s[s] s[s] s[sssssssssss]}", "issuer", issuer, "jwks_uri", issuer,
                     OIDC_KEYS_PATH, "response_types_supported", "id_token", "subject_types_supported",
                     "public", "id_token_signing_alg_values_supported", "RS256", "claims_supported", "iss",
                     "sub", "aud", "jti", "iat", "nbf", "exp", "user", "run", "forge", "repository");
}

json_t *oidc_keys(const struct provider *provider, struct error *error)
{
    AUTO_SIGNING_KEY struct signing_key *signer = signing_key_open(provider, "key", error);
    json_t *key = signer ? public_key(signer, error) : NULL;
    return key ? json_pack("{s[o]}", "keys", key) : NULL;
}

static int fetch(const struct provider *provider, const char *path, struct http_reply *reply,
                 struct error *error)
{
    static const struct remedy remedies[] = {{NULL, "publish there what `stint oidc` writes"}};
    static const struct issuer site = {"the issuer's site", .remedies = remedies};
    AUTO_FREE char *url = xasprintf("%s%s", json_text_at(provider->settings, "issuer"), path);
    struct http_request request = {.method = "GET", .url = url};
    return issuer_call(&site, provider->network, &request, reply, error);
}

static int check(struct provider *provider, struct error *error)
{
    json_auto_t *ours = oidc_keys(provider, error);
    AUTO_REPLY struct http_reply discovery = {0};
    AUTO_REPLY struct http_reply keys = {0};
    if (!ours || fetch(provider, OIDC_DISCOVERY_PATH, &discovery, error) < 0 ||
        fetch(provider, OIDC_KEYS_PATH, &keys, error) < 0)
        return -1;
    JSON_EACH (key, json_object_get(keys.json, "keys"))
        if (json_equal(key, json_array_get(json_object_get(ours, "keys"), 0)) &&
            text_equal(json_text_at(discovery.json, "issuer"), json_text_at(provider->settings, "issuer")))
            return 0;
    return fail(error, "what is published is for another key or issuer; publish what `stint oidc` writes");
}

static struct provider identity_provider(const struct provider *provider)
{
    const json_t *identity = json_object_get(provider->settings, "identity");
    return (struct provider){.name = json_text_at(identity, "name"),
                             .settings = json_object_get(identity, "settings"),
                             .network = provider->network};
}

int web_identity_read(const struct provider *provider, const struct mint_request *request, struct buf *jwt,
                      struct error *error)
{
    struct provider signing = identity_provider(provider);
    if (!signing.settings)
        return provider_token(provider, "source", jwt, error);
    const char *audience = json_text_at(json_object_get(provider->settings, "identity"), "audience");
    json_auto_t *claims = sign(&signing, request, audience, SOURCE_LIFE_S, jwt, error);
    return claims ? 0 : -1;
}

int web_identity_check(const struct provider *provider, struct error *error)
{
    struct provider signing = identity_provider(provider);
    AUTO_BUF struct buf jwt = BUF(ISSUER_TOKEN_MAX);
    return signing.settings ? check(&signing, error) : provider_token(provider, "source", &jwt, error);
}

const struct provider_ops oidc_ops = {
    .outlasts = true,
    .mint = mint,
    .check = check,
};

#endif
