/* Keys in a PKCS#11 token, for providers/signing_key.h. The token's module is loaded at the first use. */
#pragma once

#include "providers/signing_key.h"

int pkcs11_sign(const char *reference, enum padding padding, const struct buf *message, struct buf *signature,
                struct error *error);
int pkcs11_public(const char *reference, struct buf *modulus, struct buf *exponent, struct error *error);
