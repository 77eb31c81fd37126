/* Signing JSON Web Tokens, and reading their parts. */
#pragma once

#include "providers/signing_key.h"

/* As RS256, or with PADDING_PSS as PS256. `header` holds further fields for the header, or is NULL. */
int jwt_sign(const struct signing_key *signer, enum padding padding, json_t *header, const json_t *claims,
             struct buf *jwt, struct error *error);
/* The SHA-256 of the bytes in base64url, as `kid` and `x5t#S256` have it. */
json_t *jwt_thumbprint(const void *bytes, size_t len);
/* Appends the bytes of base64url. -1 unless that is their one spelling: no padding or spare bit. */
int jwt_decode(const char *text, size_t len, struct buf *bytes);
