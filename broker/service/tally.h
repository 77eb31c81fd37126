/*
 * Counts the requests that the store's limits never see: refusals and listings. They go by caller, or without
 * one by address, against service.limits.requests. Each replica counts for itself, so a flood of them costs
 * no transaction.
 */
#pragma once

#include "broker/service/request.h"

#define TALLY_REASON "the caller has had too many refusals and listings (service.limits.requests)"

/* Counts the request. Returns by how many its sender is now beyond the limit, which is 0 within it. */
int64_t tally_add(const struct request *request);
/* Whether its sender has used up the limit. If so, this sets request->retry_after_s. */
bool tally_is_spent(struct request *request);
void tally_clear(struct tally *tally);
