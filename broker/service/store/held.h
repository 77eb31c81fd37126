/*
 * A lease as a row of TABLE_LEASES:
 *
 *   about       lease_describe's fields, with "requester", "request", and perhaps "repositories" and "role"
 *   revocable   whether the issuer can end it
 *   lend_until, end, issuer_end    by shared_now; the second is when to revoke it, or to try again
 *   expires_at  in seconds, with shared_lead_s: what its holder is told
 *   reason      why it ends
 *   tried       whether revoking it has failed
 *   sealed      {secret, username, parts, details, slot, settings}: all that lending or revoking it takes
 */
#pragma once

#include "broker/lease.h"
#include "broker/service/store/parts.h"

/* `about` adds to that member. `slot` names the holder and loan, to which alone it may be lent. */
json_t *held_row(const struct store *store, const struct lease *lease, const char *slot, json_t *about);
/* The row's token_sha256. */
const char *held_hash(const json_t *row);
/* What is sealed in the row. It is the store's, and lasts until the event loop next runs. */
json_t *held_open(struct store *store, const json_t *row, struct error *error);
/* A copy that is lent no more, and is to be revoked at `end`. */
json_t *held_ended(json_t *row, const char *reason, int64_t end);

/* For a step: encrypts with the first key whatever another has encrypted. */
void held_reseal(struct store *store);
/* Erases the decrypted tokens of leases that are gone. */
void held_forget(struct store *store);
