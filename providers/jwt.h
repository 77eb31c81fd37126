/* Signing JSON Web Tokens. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/json.h"

#include <openssl/evp.h>

/* Loads an RSA key in any of the forms that common/pem.h accepts. */
EVP_PKEY *jwt_load_rsa_key(const struct buf *stored, struct error *error);
int jwt_sign_rs256(EVP_PKEY *key, const json_t *claims, struct buf *jwt, struct error *error);
