/* An RSA key that signs with SHA-256, wherever it is: in memory, in a PKCS#11 token, or in AWS KMS. */
#pragma once

#include "providers/provider.h"

#include <openssl/evp.h>

#define RSA_BITS_LEAST 2048
#define RSA_BITS_MOST 8192

enum padding {
    PADDING_PKCS1,
    PADDING_PSS, /* With a salt as long as the hash. */
};

/* Exactly one of `key` and `reference` is set. */
struct signing_key {
    EVP_PKEY *key;
    const char *reference;
    const json_t *network;
};

/* The key that one of a provider's settings refers to. The settings must outlive it. */
struct signing_key *signing_key_open(const struct provider *provider, const char *setting,
                                     struct error *error);
/* A key in any of the forms that common/pem.h accepts. */
struct signing_key *signing_key_from_pem(const struct buf *stored, struct error *error);
void signing_key_close(struct signing_key **signer);
#define AUTO_SIGNING_KEY CLEANUP(signing_key_close)

int signing_key_sign(const struct signing_key *signer, enum padding padding, const struct buf *message,
                     struct buf *signature, struct error *error);
/* The public half, as big-endian numbers. */
int signing_key_public(const struct signing_key *signer, struct buf *modulus, struct buf *exponent,
                       struct error *error);
