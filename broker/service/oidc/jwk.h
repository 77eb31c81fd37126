/* An issuer's public keys. Each verifies under one algorithm, which the key decides and a token never does.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

#include <openssl/evp.h>

#define JWK_SET_MOST 64

struct jwk {
    const struct jwk_algorithm *algorithm;
    const char *id; /* Its "kid", or NULL. */
    EVP_PKEY *key;
};

/* A zeroed one is empty. */
struct jwk_set {
    json_t *document;
    struct jwk keys[JWK_SET_MOST];
    size_t count;
};

/* Whether this is RS256, PS256, ES256 or EdDSA. */
bool jwk_algorithm_is_known(const char *name);

/* Reads {"keys": [...]}. Keys that are weak, malformed or not for signatures are left out, perhaps all. */
int jwk_set_read(struct jwk_set *set, json_t *document, struct error *error);
void jwk_set_clear(struct jwk_set *set);
/* The key with this id, by preference one for `algorithm`. With no id, the only key for `algorithm`. */
const struct jwk *jwk_set_find(const struct jwk_set *set, const char *id, const char *algorithm);

const char *jwk_algorithm_name(const struct jwk *jwk);
bool jwk_verifies(const struct jwk *jwk, const char *text, size_t len, const struct buf *signature);
