/* Identity tokens: those that an `oidc` provider signs, and those that a cloud's source names. */
#pragma once

#include "providers/provider.h"

#define OIDC_DISCOVERY_PATH "/.well-known/openid-configuration"
#define OIDC_KEYS_PATH "/jwks.json"

/* The two documents that whoever trusts an `oidc` provider fetches from below its issuer's URL. */
json_t *oidc_discovery(const struct provider *provider);
json_t *oidc_keys(const struct provider *provider, struct error *error);

/*
 * The JWT that a provider's `source: web-identity:` names. For an `oidc` provider, the launcher has put
 * {name, settings, audience} into the settings as "identity".
 */
int web_identity_read(const struct provider *provider, const struct mint_request *request, struct buf *jwt,
                      struct error *error);
/* Tests that source, without signing. */
int web_identity_check(const struct provider *provider, struct error *error);
