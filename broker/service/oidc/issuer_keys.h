/*
 * The keys of one listed issuer: from its `keys` file, or by discovery. They are fetched on first use, again
 * every `refresh`, and for a key id that is not known, which strangers can cause only now and then.
 */
#pragma once

#include "broker/service/metrics.h"
#include "broker/service/oidc/jwk.h"

#include <event2/event.h>

struct issuer_keys;

/* `settings` is the entry of service.issuers. This may run on any thread; all else is for the loop. */
struct issuer_keys *issuer_keys_new(json_t *settings, json_t *network, struct error *error);
/* A fetch that is under way still tells those who wait for it. */
void issuer_keys_free(struct issuer_keys *keys);

/* NULL if there are none yet, or they have gone too long without being confirmed. */
const struct jwk_set *issuer_keys_current(const struct issuer_keys *keys);
/* Changes whenever the keys do. */
uint64_t issuer_keys_version(const struct issuer_keys *keys);
/* Why the last fetch failed, or NULL. */
const char *issuer_keys_trouble(const struct issuer_keys *keys);

/* Calls `done` later, after a fetch. False if there can be none now, or too many wait for it already. */
bool issuer_keys_await(struct issuer_keys *keys, struct event_base *base, struct metrics *metrics,
                       void (*done)(void *), void *data);
