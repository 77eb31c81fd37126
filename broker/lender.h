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
 * Adds a loan from one of the policy's providers, and keeps a reference to it. Returns the index under which
 * to borrow it: the next after the brief's loans and those added before.
 */
size_t lender_add(struct lender *lender, json_t *loan);

/*
 * Lends the brief's loan at `index`. `done` is called once, perhaps before this returns. Requests that arrive
 * during a mint share it. `requester` goes into the record; this takes it over.
 */
void lender_borrow(struct lender *lender, size_t index, json_t *requester, borrow_done *done, void *data);
/* The mint that borrowing this would start now, or NULL if it would start none. */
const struct mint_request *lender_would_mint(const struct lender *lender, size_t index);
/*
 * A loan may list "variants", such as Azure's resources, each with a credential of its own. This gives the
 * index under which to borrow one: `index` itself for NULL, and one that lends nothing for an unlisted
 * variant.
 */
size_t lender_variant(const struct lender *lender, size_t index, const char *variant);
/* Hears that the issuer refused `secret`, so that the next request gets a new one. */
void lender_rejected(struct lender *lender, size_t index, const char *secret);

/*
 * The credentials that were lent and have not ended: [{provider, forge, repo, token_sha256, permissions,
 * deliver, rule, lent_until, expires_at, revocable}]. The times are null for a static secret.
 */
json_t *lender_leases(const struct lender *lender);
/*
 * Revokes everything, with `reason` on record, and refuses every later request. The lender lives on, and
 * tries again where the issuer failed. `done`, unless NULL, is called once each lease has had one try,
 * perhaps before this returns; what lender_leases lists then, the issuer failed to revoke. It may be called
 * again; the first reason stays.
 */
void lender_halt(struct lender *lender, const char *reason, void (*done)(void *), void *data);
/* Stops lending and revokes everything. `done` is called once that has ended, in success or not. */
void lender_close(struct lender *lender, void (*done)(void *), void *data);
/* Records every revocation that is still under way as failed, and every mint as lost. The process must exit
 * next. */
void lender_abandon(struct lender *lender);
