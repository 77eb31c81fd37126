/*
 * What the central policy leaves of a trust policy. While no grant has `octo_sts: true`, that is everything,
 * from the first github-app provider. Once one has, a token needs such a grant, and is lowered to it.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* The name of the provider that serves this caller for a trust policy in the repository `path`, or NULL. It
 * lies in `policy`. */
const char *cap_provider(const json_t *policy, const json_t *claims, const char *path, bool of_organisation);
/* Gives `loan`, which has provider, host, repo and perhaps repositories and permissions, its final terms. */
int cap_apply(const json_t *policy, const json_t *claims, json_t *loan, struct error *error);
