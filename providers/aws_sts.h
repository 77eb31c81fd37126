/* Sessions of a role, from STS. */
#pragma once

#include "providers/aws_api.h"

/*
 * Mints a session for a loan. Its secret is the session token, and its `parts` are the keys, as
 * providers/sigv4.h takes them. `now` is set by AWS's clock.
 */
int sts_assume_role(struct provider *provider, const struct mint_request *request, struct credential *session,
                    time_t *now, struct error *error);
int sts_check(struct provider *provider, struct error *error);
