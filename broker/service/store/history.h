/* Reads the service's log, wherever the policy keeps it. These calls block. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#include <stdio.h>

/* The records whose "request" is this id, oldest first; perhaps none. */
json_t *store_find_records(const json_t *policy, const char *request_id, struct error *error);
/* Writes the lines of the records after number `after`, byte for byte. */
int store_export(const json_t *policy, int64_t after, FILE *out, struct error *error);
