#include "broker/service/oidc/token.h"

#include "broker/service/oidc/jwk.h"
#include "common/clock.h"
#include "common/job_identity.h"
#include "common/text.h"
#include "providers/jwt.h"

#include <string.h>

/* By how much an issuer's clock may be ahead. Expiry gets no such allowance. */
#define SKEW_S 60
#define YEAR_10000 253402300800.0

static json_t *decode_object(const char *text, size_t len)
{
    AUTO_BUF struct buf bytes = BUF(TOKEN_MAX_LEN);
    /* The parser takes a NUL byte for the end of its input. */
    if (jwt_decode(text, len, &bytes) < 0 || memchr(bytes.data, '\0', bytes.len))
        return NULL;
    return json_parse_object(bytes.data, bytes.len);
}

/* An issuer signs other things with the same key, such as notices of a logout. */
static bool is_identity_type(const json_t *type)
{
    AUTO_FREE char *name = xstrdup(json_is_string(type) ? json_string_value(type) : "");
    text_lower(name);
    return text_in(name,
                   (const char *const[]){"jwt", "application/jwt", "at+jwt", "application/at+jwt", NULL});
}

/* The fields that bring or locate a key (jwk, jku, x5c, x5u) are never read. */
static int check_header(struct token *token, struct error *error)
{
    const json_t *type = json_object_get(token->header, "typ");
    token->algorithm = json_text_or(token->header, "alg", "");
    token->key_id = json_text_at(token->header, "kid");
    if (!jwk_algorithm_is_known(token->algorithm))
        return fail(error, "the token's algorithm \"%.16s\" is not RS256, PS256, ES256 or EdDSA",
                    token->algorithm);
    if (json_object_get(token->header, "crit"))
        return fail(error, "the token's header has critical extensions");
    if (json_object_get(token->header, "kid") && !token->key_id)
        return fail(error, "the token's kid is not text");
    if (type && !is_identity_type(type))
        return fail(error, "the token's typ is not that of an identity or access token");
    return 0;
}

int token_parse(const char *text, struct token *token, struct error *error)
{
    *token = (struct token){.signature = BUF(KIB)};
    if (strlen(text) > TOKEN_MAX_LEN)
        return fail(error, "the token is longer than %zu bytes", TOKEN_MAX_LEN);
    const char *first = strchr(text, '.');
    const char *second = first ? strchr(first + 1, '.') : NULL;
    if (second) {
        token->signed_len = (size_t)(second - text);
        token->header = decode_object(text, (size_t)(first - text));
        token->claims = decode_object(first + 1, (size_t)(second - first - 1));
    }
    if (!second || !token->header || !token->claims)
        return fail(error, "the token is not a well-formed JWT");
    if (check_header(token, error) < 0)
        return -1;
    if (jwt_decode(second + 1, strlen(second + 1), &token->signature) < 0)
        return fail(error, "the token's signature is missing or malformed");
    return 0;
}

void token_clear(struct token *token)
{
    json_decref(token->header);
    json_decref(token->claims);
    buf_clear(&token->signature);
    *token = (struct token){0};
}

/* Leaves `when` alone if the claim is absent and not required. */
static int time_at(const json_t *claims, const char *name, bool required, time_t *when, struct error *error)
{
    const json_t *value = json_object_get(claims, name);
    if (!value && !required)
        return 0;
    if (!json_is_number(value) || json_number_value(value) < 0 || json_number_value(value) >= YEAR_10000)
        return fail(error, "the token's %s is missing, or is not a time", name);
    *when = (time_t)json_number_value(value);
    return 0;
}

int token_check_claims(const json_t *claims, const json_t *issuer, time_t *expires_at, struct error *error)
{
    int64_t max_age = json_number_at(issuer, "max_age");
    time_t now = time(NULL);
    time_t expiry = 0;
    time_t start = 0;
    time_t issued = 0;
    if (time_at(claims, "exp", true, &expiry, error) < 0 ||
        time_at(claims, "nbf", false, &start, error) < 0 ||
        time_at(claims, "iat", max_age > 0, &issued, error) < 0)
        return -1;
    if (expiry <= now)
        return fail(error, "the token expired at %s", clock_format(expiry).text);
    if (start > now + SKEW_S)
        return fail(error, "the token is not valid before %s", clock_format(start).text);
    if (issued > now + SKEW_S)
        return fail(error, "the token says that it was issued in the future, at %s",
                    clock_format(issued).text);
    if (max_age > 0 && issued + max_age <= now)
        return fail(error, "the token was issued at %s, longer ago than max_age", clock_format(issued).text);
    if (json_object_get(claims, "events"))
        return fail(error, "the token is a notice of an event, and no identity");
    if (json_object_get(claims, "cnf"))
        return fail(error, "the token is bound to a key, whose possession the service cannot check");
    *expires_at = max_age > 0 && issued + max_age < expiry ? issued + max_age : expiry;
    return 0;
}

static bool is_from_login(const json_t *claims, const json_t *login)
{
    const char *client = json_text_at(login, "client_id");
    return text_equal(json_text_at(claims, "iss"), json_text_at(login, "issuer")) &&
           claims_name_audience(claims, client) &&
           (!json_object_get(claims, "azp") || text_equal(json_text_at(claims, "azp"), client));
}

int token_check_audience(const json_t *claims, const json_t *issuer, const json_t *section,
                         struct error *error)
{
    if (claims_name_audience(claims, json_text_at(section, "domain")) ||
        is_from_login(claims, json_object_get(section, "login")))
        return 0;
    JSON_EACH (name, json_object_get(issuer, "audience"))
        if (claims_name_audience(claims, json_string_value(name)))
            return 0;
    AUTO_FREE char *named = json_dumps(json_object_get(claims, "aud"), JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    return fail(error, "the token of %.255s is for the audience %.255s, and not for %s",
                json_text_or(claims, "sub", "nobody"), named ? named : "(none)",
                json_text_at(section, "domain"));
}
