/* The decision: which grant applies to a caller's wish, and the loan that is left once the wish has narrowed
 * it. */
#pragma once

#include "broker/service/wish.h"

/* Sets request->loan and request->granted. On failure the request has been answered. */
int decide_exchange(struct request *request);
