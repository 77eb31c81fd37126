/* Calling the organisation's service as whoever runs stint. */
#pragma once

#include "providers/issuer.h"

extern const struct issuer remote_issuer;

/* Either a token or a client certificate. */
struct remote_identity {
    struct buf token;
    struct buf certificate, key; /* In PEM. */
};

/* The first there is of: what the provider's settings name, a CI job's own, the person's sign-in. It blocks.
 */
int remote_identity_find(const struct provider *provider, struct remote_identity *identity,
                         struct error *error);
void remote_identity_clear(struct remote_identity *identity);
#define AUTO_IDENTITY CLEANUP(remote_identity_clear)
