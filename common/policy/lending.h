/* What the kinds of forge share: the keys that say how a grant is delivered, and what it may push. */
#pragma once

#include "common/policy/schema.h"

/* permissions, also_read, deliver, push and otherwise. */
extern const struct field forge_grant_fields[];
/* Checks those keys against each other, and fills in their defaults. */
int forge_grant_finish(struct reader *reader, const struct node *node, json_t *grant);
/* A loan in words. kept_ttl is how long its token is lent for, before the overlap. */
char *forge_loan_describe(const json_t *loan, int64_t kept_ttl);

/* The settings of the provider that a grant in the file being read names, or NULL. */
const json_t *provider_named(const struct reader *reader, const char *name);
/* Where the API of a GitHub at `host` is. */
json_t *github_api_url(const char *host);
