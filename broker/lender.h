/* The one path by which a credential leaves the broker: mint on first use, log, release, and revoke in time.
 */
#pragma once

#include "broker/lease.h"

#include <event2/event.h>

/* Exactly one of `lease` and `refusal` is set. Neither outlives the call. */
typedef void borrow_done(void *data, const struct lease *lease, const char *refusal);

/* `brief` (common/brief.h) and `ledger` must outlive the lender. */
struct lender *lender_new(struct event_base *base, const json_t *brief, struct ledger *ledger,
                          struct error *error);
void lender_free(struct lender *lender);

/*
 * Lends the brief's loan at `index`. `done` is called once, perhaps before this returns. Requests that arrive
 * during a mint share it. `requester` goes into the record; this takes it over.
 */
void lender_borrow(struct lender *lender, size_t index, json_t *requester, borrow_done *done, void *data);
/*
 * A loan may list "variants", such as Azure's resources, each with a credential of its own. This gives the
 * index under which to borrow one: `index` itself for NULL, and one that lends nothing for an unlisted
 * variant.
 */
size_t lender_variant(const struct lender *lender, size_t index, const char *variant);
/* Hears that the issuer refused `secret`, so that the next request gets a new one. */
void lender_rejected(struct lender *lender, size_t index, const char *secret);

/* Stops lending and revokes everything. `done` is called once that has ended, in success or not. */
void lender_close(struct lender *lender, void (*done)(void *), void *data);
/* Records every revocation that is still under way as failed. The process must exit next. */
void lender_abandon(struct lender *lender);
