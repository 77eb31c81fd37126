/*
 * What a policy may say about one type of provider. Each file in providers/types/ defines one of these, and
 * is compiled with PROVIDER_KEYS to give that alone, so that `stint` checks policies without loading libcurl.
 */
#pragma once

#include "common/policy/schema.h"

#define CLIENTS_ANY "oidc"
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_KEYS ((const char *const[]){NULL})
#define FORGE_GRANT_KEYS KEYS("permissions", "also_read", "deliver", "push", "otherwise")

/*
 * How `type: remote` borrows a type from the service. The sandbox is set up before the service is asked, so
 * the remote provider repeats those keys that the type's clients need. The limits are the service's to say.
 */
struct served {
    const char *const *settings, *const *grant; /* Names of keys. */
    const char *what;                           /* Such as "an AWS session". Not for a forge. */
    const char *username;                       /* Optional: as in `struct credential`. */
    /* Optional defaults. A forge must set "forge", "host" and "api_url", and "permissions". */
    void (*default_settings)(json_t *settings);
    void (*default_grant)(json_t *grant);
};

struct provider_kind {
    const char *type;
    /* Lends per repository, on the host in its "host" setting. */
    bool forge;
    /*
     * For any other, the hooks through which it reaches the sandbox: "aws", "gcp" or "azure" for those
     * clouds' clients, or CLIENTS_ANY for a token in the file that a grant's token_file names.
     */
    const char *clients;
    const struct served *served; /* NULL if the service may not lend it. */
    const struct field *settings;
    const struct field *grant_fields;

    /* These check keys against each other and fill in defaults. They report with schema_reject. */
    int (*finish_settings)(struct reader *reader, const struct node *node, json_t *settings);
    int (*finish_grant)(struct reader *reader, const struct node *node, json_t *grant);

    /* A loan in a few words, as in "acme/api from github (contents write; 15m, then up to 5m to finish)". */
    char *(*describe)(const json_t *settings, const json_t *loan);

    /* Optional: a quick look, before launch, at a secret kept in a file or a variable. */
    int (*check_secret)(const struct buf *secret, struct error *error);
    /* Optional: where the cloud's own tools keep the login that a `command:` would use. */
    const char *const *logins; /* Paths, or "$NAME" for a variable that moves one. */
};

/* Ends with NULL. */
extern const struct provider_kind *const provider_kinds[];
/* NULL if there is no such type. */
const struct provider_kind *provider_kind_named(const char *type);
const struct provider_kind *provider_kind_of(const json_t *settings);

/*
 * The settings of a remote provider always have "lends" and "audience"; those of a forge also "forge", "host"
 * and "api_url". Its grants have "remote": true.
 */
bool provider_is_remote(const json_t *settings);
/* The `clients` of the type that mints, here or at the service; "" if it has none. */
const char *provider_clients(const json_t *settings);

/* Permissions are a map of names to read, write or admin. */
extern const struct type type_permissions;
/* 0 for no level or an unknown one; higher for more. */
int permission_rank(const char *level);
/* "contents write, issues read" */
char *permissions_format(const json_t *permissions);
