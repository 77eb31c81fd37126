/* The broker's side of the log, and the totals for the line at a run's end. */
#pragma once

#include "common/audit.h"
#include "common/redact.h"

/* What a sandbox can cause of each event, and of each `what` of `deny`, other than by borrowing. */
#define LEDGER_RECORDS_MAX 20000
#define LEDGER_BYTES_MAX (8 * MIB)

struct ledger {
    struct audit audit;
    struct redactor redactor;
    size_t issued, revoked, refused, dropped;
    json_t *allowances;       /* By kind: {records, bytes} used, and how many were {dropped}. */
    json_t *refused_names;    /* The first few. */
    json_t *allowable;        /* Refused hosts that `stint allow` would open. */
    json_t *outlasting;       /* By provider: when the last credential that cannot be revoked expires. */
    int64_t clock_setting_ms; /* By which those times go. */
};

/* Records what the sandbox did, redacted; beyond its kind's allowance, only counts it. Takes over `fields`.
 */
int ledger_note(struct ledger *ledger, const char *event, json_t *fields, struct error *error);
/* The same for what must not happen without its record: this fails where ledger_note would count. */
int ledger_require(struct ledger *ledger, const char *event, json_t *fields, enum audit_durability durability,
                   struct error *error);
/* A `deny` record, counted under its "target" or "repo". Takes over `fields`. */
void ledger_deny(struct ledger *ledger, json_t *fields);
/* Before a credential goes to the sandbox: has it redacted in all of the run's records from now on. */
int ledger_lend(struct ledger *ledger, const char *secret, const json_t *parts, struct error *error);
/* Undoes that, once the credential has ended. */
void ledger_forget(struct ledger *ledger, const char *secret, const json_t *parts);
/* Logs what had no room, and starts the allowances anew: at a run's end, or now and then in a lasting broker.
 */
void ledger_renew(struct ledger *ledger);
void ledger_outlasting(struct ledger *ledger, const char *provider, int64_t until);
/* See common/brief.h. It also has "still_valid": for each provider, until when, if that is yet to come. */
json_t *ledger_summary(const struct ledger *ledger);
void ledger_clear(struct ledger *ledger);
