/* Overwrites a request's secrets where its reply shows them. Lengths stay as they are. */
#pragma once

#include "broker/gateway/http_head.h"
#include "common/buf.h"

#define MASK_SECRETS_MAX 2 /* A token, and its form in a Basic login. */

/* A zeroed one hides nothing. */
struct mask {
    struct buf secrets[MASK_SECRETS_MAX];
    size_t count;
    size_t passed; /* Bytes at the front of `from` that have been moved already. */
};

void mask_add(struct mask *mask, const char *secret, size_t len);
void mask_head(const struct mask *mask, struct http_head *head);
/* Moves `from` to `to`, but for an end that could be the start of a secret, unless it is the `last`. */
void mask_move(struct mask *mask, struct evbuffer *to, struct evbuffer *from, bool last);
void mask_clear(struct mask *mask);
