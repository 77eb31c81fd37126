/* The one decision on a connection: a stream to a name and port, however it arrived. */
#pragma once

#include "broker/gateway/route.h"

/* Exactly one of the two is given, and it lasts for the call. A refusal has been recorded. */
typedef void decided_fn(void *context, const struct route *route, const struct refusal *refusal);

enum decision_scope {
    DECIDE_ALL,
    DECIDE_BY_RULES, /* For a stream whose requests are each decided again: nobody is asked yet. */
};

/* The answer always comes later, so no caller can depend on how long it takes. It ends the decision. */
struct decision *decide(struct gateway *gateway, const struct endpoint *target, enum decision_scope scope,
                        decided_fn *done, void *context);
/* Accepts NULL, and leaves NULL behind. */
void decision_cancel(struct decision **decision);
