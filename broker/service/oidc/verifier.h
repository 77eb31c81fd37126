/* Turns a token from one of the listed issuers into a caller. Nothing here blocks, or contacts anybody. */
#pragma once

#include "broker/service/caller.h"
#include "broker/service/oidc/issuer_keys.h"

/* `section` is the policy's `service`. This may run on any thread. */
struct verifier *verifier_new(json_t *section, json_t *network, struct error *error);
void verifier_free(struct verifier *verifier);

/*
 * The caller, held; or NULL. Then `*wanting` is set if the key was not among the issuer's, so that fetching
 * them could change the answer.
 */
struct caller *verifier_check(struct verifier *verifier, const char *text, bool any_audience,
                              struct issuer_keys **wanting, struct error *error);
