/* The policy's `audit` section. docs/log.md describes it. */
#pragma once

#include "common/policy/schema.h"

/* Stands where a provider's name would, for the section's secret references. */
#define AUDIT_SECRETS_OWNER "(audit)"

/* The section and each item of its "forward" also get "secrets", as a provider's settings do. */
extern const struct type type_audit;

/* A list of those. */
json_t *audit_secret_holders(json_t *section);
