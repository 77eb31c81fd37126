/* The keys under `service` that say where its state is kept, and its limits. See docs/service-operations.md.
 */
#pragma once

#include "common/policy/schema.h"

#define SEAL_KEYS_MAX 8

extern const struct field store_fields[];
