/*
 * `type: remote`: a provider of the organisation's service. Its settings always have "lends" and
 * "audience"; those of a forge also "forge", "host" and "api_url". Its grants have "remote": true.
 */
#pragma once

#include "common/policy/kind.h"

extern const struct provider_kind remote_kind;

bool provider_is_remote(const json_t *settings);
/* The type of the provider that mints: for a remote one, the type that it has at the service. */
const char *provider_minting_type(const json_t *settings);
