/*
 * What a policy may say about one type of provider. The launcher checks policies without loading any
 * provider, so this half of a provider lives here; providers/provider.h is the half that mints.
 */
#pragma once

#include "common/policy/schema.h"

struct provider_kind {
    const char *type;
    /* Lends per repository, on the host in its "host" setting. */
    bool forge;
    const struct field *settings;
    const struct field *grant_fields;

    /* These check keys against each other and fill in defaults. They report with schema_fail. */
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
const struct provider_kind *provider_kind_of(const json_t *settings);

extern const struct provider_kind aws_kind, azure_kind, gcp_kind, gitlab_kind, oidc_kind;

/* Permissions are a map of names to read, write or admin. */
extern const struct type type_permissions;
/* 0 for no level or an unknown one; higher for more. */
int permission_rank(const char *level);
/* "contents write, issues read" */
char *permissions_format(const json_t *permissions);

extern const struct provider_kind github_app_kind;
extern const struct provider_kind static_kind;
