/* Limits from the site's policy and the workspace's, which nothing else can raise. A key left out sets none.
 */
#pragma once

#include "common/json.h"

/* Whether one ceiling's `limit` admits `value`. */
typedef bool ceiling_test(const json_t *limit, const json_t *value);

/* The file of the first ceiling whose `key` does not admit `value`, or NULL if all do. */
const char *ceiling_against(const json_t *policy, const char *key, ceiling_test *admits, const json_t *value);
/* The same for a host pattern. */
const char *ceiling_against_host(const json_t *policy, const char *pattern);
/* A limit that is a list of values. */
bool ceiling_lists(const json_t *limit, const json_t *value);
