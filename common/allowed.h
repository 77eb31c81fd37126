/* The hosts that `stint allow` has added, for all of this user's runs. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define ALLOWED_RULE "stint allow"

/* A list of patterns. */
json_t *allowed_read(struct error *error);
/* That list with the pattern added or removed. Hold the state folder's lock from here to allowed_write. */
json_t *allowed_changed(const char *pattern, bool present, struct error *error);
int allowed_write(int state, json_t *hosts, struct error *error);
