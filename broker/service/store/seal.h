/* Encrypts what the store keeps of a token, with AES-256-GCM. The first key seals, and each of them opens. */
#pragma once

#include "common/error.h"
#include "common/json.h"
#include "common/policy/store_keys.h"

#define SEAL_SECRET_LEAST 32

struct seal_key {
    unsigned char bytes[32];
    char id[17];
};

struct seal_keys {
    struct seal_key key[SEAL_KEYS_MAX];
    size_t count;
};

/* Derives a key from a random secret. Blanks at its end do not count. */
int seal_keys_add(struct seal_keys *keys, const struct buf *secret, struct error *error);

/* A string, "1.KEY-ID.BASE64", that opens only with the same `label`. NULL if OpenSSL fails. */
json_t *seal_close(const struct seal_keys *keys, const char *label, const json_t *object);
json_t *seal_open(const struct seal_keys *keys, const char *label, const char *sealed, struct error *error);
/* Whether the first key sealed it. */
bool seal_is_current(const struct seal_keys *keys, const char *sealed);
