/* Callers' tokens, and their issuers' keys. */
#include "broker/service/oidc/jwk.h"
#include "broker/service/oidc/token.h"
#include "providers/encode.h"
#include "tests/fuzz/fuzz.h"

/* A token as it is; or a header, claims and a signature, which are encoded here. */
bool fuzz_jwt(const struct piece *in, size_t count)
{
    AUTO_BUF struct buf text = BUF(MIB);
    if (count == 1)
        buf_add_text(&text, in->text);
    for (size_t i = 0; count > 1 && i < count; i++) {
        buf_add_text(&text, i ? "." : "");
        base64url_add(&text, in[i].bytes, in[i].len);
    }
    CLEANUP(token_clear) struct token token = {0};
    struct error error;
    if (token_parse(buf_text(&text), &token, &error) < 0)
        return false;
    REQUIRE(jwk_algorithm_is_known(token.algorithm) && token.signed_len < text.len &&
            text.data[token.signed_len] == '.');

    json_auto_t *issuer = json_pack("{ss si}", "url", "https://login.example.com", "max_age", 900);
    json_auto_t *service = json_pack("{ss}", "domain", "sts.example.com");
    time_t expires_at = 0;
    (void)token_check_claims(token.claims, issuer, &expires_at, &error);
    return token_check_audience(token.claims, issuer, service, &error) == 0;
}

/* A key set, and a signature to try with each key. */
bool fuzz_jwks(const struct piece *in, UNUSED size_t count)
{
    json_auto_t *document = json_parse_object(in->bytes, in->len);
    CLEANUP(jwk_set_clear) struct jwk_set set = {0};
    struct error error;
    if (!document || jwk_set_read(&set, document, &error) < 0)
        return false;
    AUTO_BUF struct buf signature = piece_copy(&in[1]);
    for (const struct jwk *key = set.keys; key < set.keys + set.count; key++) {
        const char *algorithm = jwk_algorithm_name(key);
        REQUIRE(jwk_algorithm_is_known(algorithm) && (!key->id || jwk_set_find(&set, key->id, algorithm)));
        (void)jwk_verifies(key, "text", strlen("text"), &signature);
    }
    return set.count > 0;
}
