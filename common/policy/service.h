/*
 * The `service` section, for `stint serve`. docs/service.md describes its keys. In normal form, "listen" is
 * {address, port}, each of "issuers" is a map with "url", and "operators" is a `who` (common/policy/who.h).
 * "secrets" lists its secret references, each as {provider, key, reference, place}.
 * store_keys.h has the rest of its keys.
 */
#pragma once

#include "common/policy/schema.h"

extern const struct type type_service;
/* An issuer's URL exactly as its tokens spell it. */
extern const struct type type_issuer_url;

/* The entry of service.issuers with exactly this URL, or NULL. */
const json_t *service_issuer(const json_t *section, const char *url);
/* Whether a whole policy can be served: it has the section, and every `who` names an issuer that is in it. */
int service_check(const json_t *policy, struct error *error);
