/* Counts in TABLE_LIMITS. A count lasts for service.limits.per from its first use. All of this is for steps.
 */
#pragma once

#include "broker/service/store/shared.h"

struct usage {
    int64_t count;
    int64_t left_s; /* Until it starts again from 0. */
};

struct usage limit_usage(const struct shared *shared, const char *what, const char *who);
/* Counts one more. */
struct usage limit_use(struct shared *shared, const struct store_setup *setup, const char *what,
                       const char *who);

/*
 * Picks the provider to mint with, and counts the mint: `named`, or of the Apps that share its load the one
 * that has done least. If none may mint, returns NULL with the seconds to wait. The last quarter of each
 * App's limit is kept for `modest` callers.
 */
struct provider *limit_pick(struct shared *shared, const struct store_setup *setup, struct provider *named,
                            bool modest, int64_t *wait_s);
/* Notes that GitHub has told an App to wait. */
void limit_rest(struct shared *shared, const struct provider *app, int64_t wait_s);
