/* The broker's side of the log, and the totals for the line at a run's end. */
#pragma once

#include "common/audit.h"

/* The most records that a sandbox can cause in one run, other than by borrowing. The rest are counted. */
#define LEDGER_SANDBOX_RECORDS_MAX 20000

struct ledger {
    struct audit audit;
    size_t issued, revoked, refused;
    size_t sandbox_records, dropped;
    json_t *refused_names; /* The first few. */
    json_t *allowable;     /* Refused hosts that `stint allow` would open. */
    json_t *outlasting;    /* By provider: when the last credential that cannot be revoked expires. */
};

/* Records what the sandbox did, within the run's allowance. Takes over `fields`. */
int ledger_note(struct ledger *ledger, const char *event, json_t *fields, struct error *error);
/* A `deny` record, counted under its "target" or "repo". Takes over `fields`. */
void ledger_deny(struct ledger *ledger, json_t *fields);
void ledger_outlasting(struct ledger *ledger, const char *provider, int64_t until);
/* See common/brief.h. It also has "still_valid": for each provider, until when, if that is yet to come. */
json_t *ledger_summary(const struct ledger *ledger);
void ledger_clear(struct ledger *ledger);
