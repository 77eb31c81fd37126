/*
 * The CA that only sandboxes trust, with which the gateway ends TLS for the hosts that it judges. It lasts
 * across runs, in this folder of the state folder:
 *
 *   current-1.json  {id, made, certificate}: all that a launch reads. The 1 is the format's version.
 *   ID.pem          its key and certificate, which only the broker reads. An earlier one stays until it
 * expires, for runs that still trust it.
 *
 * `stint-broker authority` makes one if the current one is missing or due.
 */
#pragma once

#include "common/json.h"
#include "common/wire.h"

#define AUTHORITY_FOLDER "authority"
#define AUTHORITY_CURRENT "current-1.json"
#define AUTHORITY_BUNDLE INSIDE_FOLDER "/ca-bundle.pem" /* Where a sandbox has it, after the other roots. */
#define AUTHORITY_DAY_S (INT64_C(24) * 3600)
#define AUTHORITY_RENEW_S (365 * AUTHORITY_DAY_S)
#define AUTHORITY_LIFE_S (2 * AUTHORITY_RENEW_S)

/* The current record, or NULL if a new CA is needed. One from the future was made under a wrong clock. */
json_t *authority_current(int folder);
