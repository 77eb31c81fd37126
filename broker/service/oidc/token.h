/*
 * A signed JWT, taken apart, and the checks on its claims. No string in one holds a NUL and no object has a
 * key twice, since the parser refuses both. Errors are for the log, and never quote the signature.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

#include <time.h>

#define TOKEN_MAX_LEN (16 * KIB)

/* Nothing in it can be believed until the signature is verified. A zeroed one can be cleared. */
struct token {
    json_t *header;
    json_t *claims;
    const char *algorithm; /* One that jwk.h knows. */
    const char *key_id;    /* Or NULL. */
    size_t signed_len;     /* Of the start of the text, which the signature covers. */
    struct buf signature;
};

int token_parse(const char *text, struct token *token, struct error *error);
void token_clear(struct token *token);

/* Checks its times and its purpose. `issuer` is its entry of service.issuers. */
int token_check_claims(const json_t *claims, const json_t *issuer, time_t *expires_at, struct error *error);
/* Checks that it is addressed to this service. `section` is the policy's `service`. */
int token_check_audience(const json_t *claims, const json_t *issuer, const json_t *section,
                         struct error *error);
