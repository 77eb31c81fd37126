/* Removes what is older than audit.keep. */
#pragma once

#include "common/audit.h"

#include <openssl/evp.h>

/* A checkpoint signs for the removal first, so that the chain can be checked from its new start. */
int retention_apply(const json_t *settings, const struct audit *audit, EVP_PKEY *key, struct error *error);
