/* How this machine reaches others: the policy's `network` section, and the proxy variables. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/*
 * Adds to `network` (common/network.h) the upstream proxy for "http" or "https", if there is one, and the
 * hosts that bypass it. `*source` is the key or variable that named it.
 */
int network_add_proxy(json_t *network, const json_t *section, const char *scheme, const char **source,
                      struct error *error);
/* A `network` for calls to issuers that are part of no run. */
json_t *network_for_host(const json_t *section, struct error *error);
