/* The hosts that `stint allow` has added, for all of this user's runs. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define ALLOWED_RULE "stint allow"

/* A list of patterns. */
json_t *allowed_read(struct error *error);
/* Fails where allowed_change would refuse, so that no record is written of a change that is not made. */
int allowed_check_change(const char *pattern, bool present, struct error *error);
int allowed_change(const char *pattern, bool present, struct error *error);
