/* The decision: which grant applies to a caller's wish, and the loan that is left once the wish has narrowed
 * it. */
#pragma once

#include "broker/service/wish.h"

/*
 * Sets request->decision: {granted, loan}, the loan before and after narrowing. The caller's next requests
 * with the same wish get the same object. On failure the request has been answered.
 */
int decide_exchange(struct request *request);
