/* An entry of a grant's `repos` that takes a repository, or a piece of one's name, from a caller's claim. */
#pragma once

#include "common/policy/schema.h"

/* A pattern as text; or if it names a claim, {host, before, claim: [KEY...], after}. */
extern const struct type type_grant_repo;

/*
 * Appends to `patterns` what an entry stands for with these claims: one for each usable value. A value is
 * data. It adds no wildcard and no host, and no slash unless it is the whole path.
 */
void claim_repo_expand(json_t *entry, const json_t *claims, const char *default_host, json_t *patterns);
