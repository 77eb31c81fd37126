/* Keys in AWS KMS, for providers/signing_key.h. */
#pragma once

#include "providers/signing_key.h"

int kms_sign(const struct signing_key *signer, enum padding padding, const struct buf *message,
             struct buf *signature, struct error *error);
EVP_PKEY *kms_public(const struct signing_key *signer, struct error *error);
