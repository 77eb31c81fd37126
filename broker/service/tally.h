/*
 * Counts what the store's limits never see. Each replica counts for itself, so a flood costs no transaction.
 * A sender is a caller, or without one a network: an IPv4 address, or the /64 that an IPv6 host can pick
 * from.
 */
#pragma once

#include "broker/service/request.h"

#define TALLY_REASON "the caller has had too many refusals and listings (service.limits.requests)"

/* Refusals, listings and revocations of unknown tokens count against service.limits.requests. */

/* Counts the request. Returns by how many its sender is now beyond the limit, which is 0 within it. */
int64_t tally_add(const struct request *request);
/* Whether its sender has used up the limit. If so, this sets request->retry_after_s. */
bool tally_is_spent(struct request *request);

/* Connections on which no caller was served count against service.limits.handshakes. */

void tally_add_unserved(struct service *service, const char *peer);
bool tally_admits_peer(struct service *service, const char *peer);
