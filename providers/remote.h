/* Calling the organisation's service as whoever runs stint. */
#pragma once

#include "providers/issuer.h"

extern const struct issuer remote_issuer;

/* Either a token or a client certificate. */
struct remote_identity {
    struct buf token;
    struct buf certificate, key; /* In PEM. */
};

/* The first there is of: what the settings name, a CI job's own, the person's sign-in. It blocks. */
int remote_identity_find(const struct provider *provider, struct remote_identity *identity,
                         struct error *error);
void remote_identity_clear(struct remote_identity *identity);
#define AUTO_IDENTITY CLEANUP(remote_identity_clear)

/* Asks for the loan by RFC 8693, and waits while an operator has yet to approve. */
int remote_exchange(const struct provider *provider, const struct mint_request *request,
                    struct http_reply *reply, struct error *error);
/* What an operator gives to `stint explain`. NULL unless it is plain. */
const char *remote_request_id(const struct http_reply *reply);
/* As in `struct provider_ops`. */
int remote_revoke(struct provider *provider, const struct credential *credential, struct error *error);
int remote_check(struct provider *provider, struct error *error);
