/*
 * Notes on tokens that still have to be revoked. A note holds a token's hash, never the token. Its broker
 * keeps it locked, so an unlocked note means a token that nobody is going to revoke, however the broker
 * ended.
 */
#pragma once

#include "common/digest.h"
#include "common/error.h"

#include <time.h>

struct outstanding {
    const char *run;
    const char *provider;
    const char *repo;
    struct digest token;
    time_t valid_until;
};

/* Writes a note, and returns the descriptor that holds its lock. Closing it leaves the note to be shown. */
int outstanding_add(const struct outstanding *note, struct error *error);
void outstanding_remove(const struct digest *token);
/* Warns of each abandoned token that is still valid, of one run or of all (NULL). Drops expired notes. */
void outstanding_report(const char *run);
