/*
 * The one interface to every issuer of credentials. Its calls block, and the broker makes each on a thread of
 * its own, so a provider is straight-line code and a slow one holds up no other.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/json.h"

#include <pthread.h>

/* One entry under `providers` in the policy. */
struct provider {
    const char *name;
    const json_t *settings;
    const json_t *network;
    const struct provider_ops *ops;
    pthread_mutex_t lock; /* Guards `state`. */
    void *state;
};

struct mint_request {
    const json_t *loan; /* See common/policy/loans.h. */
    const char *run;
    const char *user;
    const char *variant; /* NULL, or one of the loan's "variants". */
};

struct credential {
    struct buf secret;    /* What the log identifies by its hash. */
    const char *username; /* For git; not owned. */
    int64_t lifetime_s;   /* How long the issuer honours it from now, by the issuer's own clock. */
    json_t *details;      /* Further fields for the `issue` record; no secret. */
    json_t *parts;        /* Of a credential that is more than one string; secret. */
};

struct provider_ops {
    /* What it mints cannot be revoked, and so may outlast the run. Records and the exit line say so. */
    bool outlasts;
    /* A secret left in `credential` after a failure is one that must not be used: the broker revokes it. */
    int (*mint)(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error);
    /* NULL where the issuer cannot revoke. */
    int (*revoke)(struct provider *provider, const struct credential *credential, struct error *error);
    /* Tests the settings against the issuer, without minting. */
    int (*check)(struct provider *provider, struct error *error);
    void (*free_state)(void *state);
};

/* Prepares the libraries. Call it once, before any other use of them. */
int providers_setup(struct error *error);

/* The arguments must outlive the provider. */
struct provider *provider_new(const char *name, const json_t *settings, const json_t *network);
void provider_free(struct provider *provider);
/* Reads the secret that one of the provider's settings refers to. */
int provider_secret(const struct provider *provider, const char *key, struct buf *secret,
                    struct error *error);
/* The same for a secret that is one token, perhaps with a line end after it. */
int provider_token(const struct provider *provider, const char *key, struct buf *token, struct error *error);
/* Puts the place of a secret's setting in the policy before the error's text. Returns -1. */
int provider_blame(const struct provider *provider, const char *key, struct error *error);

void credential_clear(struct credential *credential);

/* In the order of provider_kinds. */
extern const struct provider_ops *const provider_calls[];
/* Those that the broker treats in ways of their own. */
extern const struct provider_ops github_app_ops, static_ops;
/* In place of remote_ops, for a service's provider that is no forge. */
extern const struct provider_ops remote_cloud_ops;
