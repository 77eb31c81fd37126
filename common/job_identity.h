/* Where a CI job keeps the proof of who it is. The launcher keeps that outside, and the broker presents it.
 */
#pragma once

#include "common/json.h"

/* On GitHub Actions: where to ask for a token, and the secret to ask with. */
#define ACTIONS_URL_VARIABLE "ACTIONS_ID_TOKEN_REQUEST_URL"
#define ACTIONS_TOKEN_VARIABLE "ACTIONS_ID_TOKEN_REQUEST_TOKEN"

/* A JWT's claims, with no look at its signature; only for choosing among one's own tokens. NULL if it is
 * none. */
json_t *unverified_claims(const char *token);
/* Whether "aud", a text or a list, has this audience. */
bool claims_name_audience(const json_t *claims, const char *audience);
bool token_is_for(const char *token, const char *audience);
/* The value of a variable that holds a token for the audience, as GitLab's `id_tokens` do; or NULL. */
const char *job_token_for(const char *audience);
