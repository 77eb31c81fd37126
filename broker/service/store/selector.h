/* What an operator picks leases by, or blocks: {caller, issuer, repo, token}. Each that is there must fit. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* The selector among an operator's arguments, in normal form. It may be empty. */
json_t *selector_read(const json_t *arguments, struct error *error);
/* `about` is as in held.h. */
bool selector_fits(const json_t *selector, const json_t *about);
