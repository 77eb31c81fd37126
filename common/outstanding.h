/*
 * Notes on tokens that still have to be revoked, and on mints that are under way. A note holds a token's
 * hash, never the token. Its broker keeps it locked, so an unlocked note means a token that nobody is going
 * to revoke, however the broker ended.
 */
#pragma once

#include "common/audit.h"

#include <time.h>

struct outstanding {
    const struct audit *audit; /* Of the run. */
    const char *provider;
    const char *repo;
    struct digest name; /* The token's hash. For a mint, any that is unique. */
    time_t valid_until; /* 0 for a mint. */
};

/* Writes a note, and returns the descriptor that holds its lock. Closing it leaves the note to be shown. */
int outstanding_add(const struct outstanding *note, struct error *error);
void outstanding_remove(const struct digest *name);
/*
 * Warns of each abandoned token that is still valid, of one run or of all (NULL), and drops expired notes. An
 * abandoned mint gets one warning, and a `lost` record in place of its note.
 */
void outstanding_report(const char *run);
/* The same for one note. */
void outstanding_report_one(const struct digest *name);
