/* Holds a new installation token to what was asked for, before it is lent. */
#pragma once

#include "providers/provider.h"

#define GITHUB_SETTLE_MS 7000 /* How long GitHub may refuse a token that it has just made. */
#define GITHUB_SETTLE_STEP_MS 250

/*
 * Fails if the reply `minted` is wider than the loan, or if GitHub does not come to accept its token. The
 * error completes "GitHub's token ...".
 */
int github_token_check(const struct provider *provider, const json_t *loan, const json_t *minted,
                       struct error *error);
