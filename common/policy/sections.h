/* The keys of a policy file. docs/policy.md describes them. */
#pragma once

#include "common/policy/schema.h"

#define POLICY_VERSION 1

extern const struct type type_user_policy;
extern const struct type type_site_policy;
extern const struct type type_workspace_policy;

/*
 * A provider's settings also get "secrets": the keys that hold secret references, each with its place in the
 * file. A grant also gets "rule": its place.
 */
extern const struct type type_providers;
extern const struct type type_grants;
