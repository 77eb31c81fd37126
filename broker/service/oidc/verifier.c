#include "broker/service/oidc/verifier.h"

#include "broker/service/oidc/token.h"
#include "broker/service/oidc/token_cache.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

struct listed {
    json_t *settings;
    struct issuer_keys *keys;
};

struct verifier {
    json_t *section;
    struct listed *issuers;
    size_t count;
    struct token_cache *cache;
};

struct verifier *verifier_new(json_t *section, json_t *network, struct error *error)
{
    json_t *issuers = json_object_get(section, "issuers");
    struct verifier *verifier = xcalloc(1, sizeof(*verifier));
    *verifier = (struct verifier){.section = json_incref(section),
                                  .issuers = xcalloc(json_array_size(issuers), sizeof(struct listed)),
                                  .cache = token_cache_new()};
    JSON_EACH (settings, issuers) {
        struct issuer_keys *keys = issuer_keys_new(settings, network, error);
        if (!keys) {
            verifier_free(verifier);
            return NULL;
        }
        verifier->issuers[verifier->count++] = (struct listed){settings, keys};
    }
    return verifier;
}

void verifier_free(struct verifier *verifier)
{
    if (!verifier)
        return;
    for (size_t i = 0; i < verifier->count; i++)
        issuer_keys_free(verifier->issuers[i].keys);
    token_cache_free(verifier->cache);
    json_decref(verifier->section);
    free(verifier->issuers);
    free(verifier);
}

static const struct listed *find_issuer(const struct verifier *verifier, const char *url)
{
    for (size_t i = 0; i < verifier->count; i++)
        if (text_equal(json_text_at(verifier->issuers[i].settings, "url"), url))
            return &verifier->issuers[i];
    return NULL;
}

static int check_signature(const struct listed *issuer, const char *text, const struct token *token,
                           struct issuer_keys **wanting, struct error *error)
{
    const char *url = json_text_at(issuer->settings, "url");
    const struct jwk_set *set = issuer_keys_current(issuer->keys);
    const struct jwk *key = set ? jwk_set_find(set, token->key_id, token->algorithm) : NULL;
    if (!key) {
        *wanting = issuer->keys;
        return fail(error, "%s has no usable key with the id \"%.64s\"", url,
                    token->key_id ? token->key_id : "");
    }
    if (!text_equal(jwk_algorithm_name(key), token->algorithm))
        return fail(error, "the token says %s, but its key at %s is for %s", token->algorithm, url,
                    jwk_algorithm_name(key));
    if (!jwk_verifies(key, text, token->signed_len, &token->signature))
        return fail(error, "the token's signature is not that of %s", url);
    return 0;
}

static int verify(const struct verifier *verifier, const char *text, struct verified *verified,
                  struct issuer_keys **wanting, struct error *error)
{
    CLEANUP(token_clear) struct token token = {0};
    if (token_parse(text, &token, error) < 0)
        return -1;
    const struct listed *issuer = find_issuer(verifier, json_text_at(token.claims, "iss"));
    if (!issuer)
        return fail(error, "the token's issuer \"%.255s\" is not in service.issuers",
                    json_text_or(token.claims, "iss", ""));
    time_t expires_at = 0;
    if (check_signature(issuer, text, &token, wanting, error) < 0 ||
        token_check_claims(token.claims, issuer->settings, &expires_at, error) < 0)
        return -1;
    *verified = (struct verified){
        .caller = caller_new(token.claims, issuer->settings, expires_at),
        .issuer = (size_t)(issuer - verifier->issuers),
        .keys_version = issuer_keys_version(issuer->keys),
        .addressed = token_check_audience(token.claims, issuer->settings, verifier->section, error) == 0,
    };
    return verified->caller ? 0 : fail(error, "the token's sub is missing, too long, or not plain text");
}

static bool still_holds(const struct verifier *verifier, const struct verified *verified)
{
    const struct issuer_keys *keys = verifier->issuers[verified->issuer].keys;
    return time(NULL) < verified->caller->expires_at && issuer_keys_current(keys) &&
           issuer_keys_version(keys) == verified->keys_version;
}

struct caller *verifier_check(struct verifier *verifier, const char *text, bool any_audience,
                              struct issuer_keys **wanting, struct error *error)
{
    size_t len = strlen(text);
    struct digest hash = digest_of(text, len);
    const struct verified *known = token_cache_get(verifier->cache, &hash);
    if (!known || !still_holds(verifier, known)) {
        struct verified verified;
        if (verify(verifier, text, &verified, wanting, error) < 0)
            return NULL;
        known = token_cache_put(verifier->cache, &hash, len, verified);
    }
    if (known->addressed || any_audience)
        return caller_hold(known->caller);
    (void)token_check_audience(known->caller->claims, verifier->issuers[known->issuer].settings,
                               verifier->section, error);
    return NULL;
}
