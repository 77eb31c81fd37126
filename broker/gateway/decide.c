#include "broker/gateway/decide.h"

#include <stdlib.h>

struct decision {
    struct event *due;
    enum denial denial;
    struct route route;
    struct refusal refusal;
    decided_fn *done;
    void *context;
};

static void on_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct decision *decision = context;
    if (decision->denial == DENIAL_NONE)
        decision->done(decision->context, &decision->route, NULL);
    else
        decision->done(decision->context, NULL, &decision->refusal);
    decision_cancel(&decision);
}

struct decision *decide(struct gateway *gateway, const struct endpoint *target, decided_fn *done,
                        void *context)
{
    struct decision *decision = xcalloc(1, sizeof(*decision));
    decision->due = evtimer_new(gateway->events, on_due, decision);
    decision->done = done;
    decision->context = context;

    /* Recorded now, so that a client cannot stay out of the log by hanging up. */
    decision->denial = route_find(gateway->network, target, &decision->route);
    if (decision->denial != DENIAL_NONE)
        deny_connection(gateway, target, decision->denial, &decision->refusal);
    event_active(decision->due, EV_TIMEOUT, 0);
    return decision;
}

void decision_cancel(struct decision **decision)
{
    if (*decision)
        event_free((*decision)->due);
    free(TAKE(*decision));
}
