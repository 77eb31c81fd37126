/* Sends the log's records to the destinations of audit.forward: in order, and each at least once. */
#pragma once

#include "common/digest.h"
#include "common/error.h"
#include "common/json.h"

#include <stdio.h>

/*
 * Brings each destination up to the log's end, and tries them all even if one fails. It blocks, also while
 * another process delivers. `out`, if not NULL, gets a line for each.
 */
int forward_all(const json_t *settings, const json_t *network, FILE *out, struct error *error);
/* Under which it is kept how far a destination has got. */
struct digest forward_destination_id(const json_t *destination);
/* The number of the last record that all destinations have. */
int64_t forward_reached(const json_t *settings);
