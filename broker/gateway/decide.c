#include "broker/gateway/decide.h"

#include "broker/gateway/channel.h"
#include "common/network.h"

#include <stdlib.h>

struct decision {
    struct gateway *gateway;
    struct event *due;
    bool refused;
    struct route route;
    struct refusal refusal;
    decided_fn *done;
    void *context;
};

static void on_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct decision *decision = context;
    if (!decision->refused)
        decision->done(decision->context, &decision->route, NULL);
    else
        decision->done(decision->context, NULL, &decision->refusal);
    decision_cancel(&decision);
}

static void on_answer(void *context, const json_t *reply)
{
    struct decision *decision = context;
    if (json_flag_at(reply, "waiting"))
        return;
    decision->refused = json_text_at(reply, "error");
    decision->route.rule = NETWORK_RULE_ASK;
    if (decision->refused)
        deny_unapproved(decision->gateway, &decision->route.target, reply, &decision->refusal);
    event_active(decision->due, EV_TIMEOUT, 0);
}

struct decision *decide(struct gateway *gateway, const struct endpoint *target, enum decision_scope scope,
                        decided_fn *done, void *context)
{
    struct decision *decision = xcalloc(1, sizeof(*decision));
    decision->due = evtimer_new(gateway->events, on_due, decision);
    decision->gateway = gateway;
    decision->done = done;
    decision->context = context;

    /* Recorded now, so that a client cannot stay out of the log by hanging up. */
    enum denial denial = route_find(gateway->network, target, &decision->route);
    decision->refused = denial != DENIAL_NONE;
    if (decision->refused)
        deny_connection(gateway, target, denial, &decision->refusal);
    if (!decision->refused && scope == DECIDE_ALL && network_asks(gateway->network, target))
        channel_ask(gateway->channel,
                    json_pack("{ss ss ss}", "op", "ask", "what", "connect", "target",
                              endpoint_format(target, 0).text),
                    on_answer, decision);
    else
        event_active(decision->due, EV_TIMEOUT, 0);
    return decision;
}

void decision_cancel(struct decision **decision)
{
    if (!*decision)
        return;
    channel_forget((*decision)->gateway->channel, *decision);
    event_free((*decision)->due);
    free(TAKE(*decision));
}
