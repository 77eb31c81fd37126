/*
 * A person's sign-in for one service, kept in the keyring as one JSON object:
 *
 *   v, issuer, client_id, token_endpoint, revocation_endpoint?   settled by `stint login`
 *   refresh_token?, id_token, obtained_at, usable_s              replaced at each renewal
 *
 * An issuer that rotates refresh tokens ends the whole sign-in when it sees one twice, so every change is
 * made under a lock that all of the user's runs share. `service` is the service's URL.
 */
#pragma once

#include "providers/issuer.h"

/* The issuer that people sign in at. */
extern const struct issuer sign_in_issuer;

/* A POST of the form as the login's client. Its reply may hold a rotated token, so it is always waited for.
 */
struct http_request login_request(const json_t *login, const char *endpoint_key, struct buf *form);
/* Stores a new sign-in: `login` with the token endpoint's reply. */
int login_keep(const char *service, json_t *login, const json_t *tokens, struct error *error);
/* Appends an ID token, renewing it if need be. */
int login_token(const char *service, const json_t *network, struct buf *token, struct error *error);
/* Revokes the sign-in and forgets it. 1 if there was one, 0 if not. It is forgotten after a failure too. */
int login_end(const char *service, const json_t *network, struct error *error);
/* Adds to the keyring's own error what one can do in place of signing in. Returns -1. */
int login_lacks_keyring(struct error *error);
