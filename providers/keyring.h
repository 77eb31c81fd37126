/* Secrets in the desktop keyring, by name. libsecret is loaded on first use: it is slow to start. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/json.h"

/* Starts the names of sign-ins. No key's name can have it, and keyring_list leaves them out. */
#define KEYRING_LOGIN_PREFIX "login:"

/* Appends the secret and returns 1. 0 if there is none, or the keyring is locked. */
int keyring_find(const char *name, struct buf *secret, struct error *error);
/* The same, where none is a failure. */
int keyring_read(const char *name, struct buf *secret, struct error *error);
/* `secret` must be UTF-8 text. */
int keyring_store(const char *name, const char *secret, struct error *error);
int keyring_remove(const char *name, struct error *error);
/* The list of names. */
json_t *keyring_list(struct error *error);
