/* A write to a forge's API, where a person may have a say. Each of these ends the exchange. */
#pragma once

#include "broker/gateway/exchange.h"

/* The exchange's `what` says what the call does. */
struct api_call {
    const char *rule;
    json_t *fields; /* More for its record. Taken; may be NULL. */

    /* For GraphQL, whose path and body say little: the mutations with their targets, and their arguments. */
    const char *name;
    const json_t *arguments;

    /* For a call outside the rules. */
    const char *cause;   /* By default, that `what` is not done from here. */
    const char *instead; /* What the agent can do. */
    const char *needs;   /* See otherwise_lack. */
    const char *foreign; /* A field of the body that names another repository, so that no yes covers it. */
};

/* For a write that the rules allow. */
void pass_write_confirmed(struct exchange *exchange, const struct api_call *call);
/* For a call outside the rules, which follows the grant's `otherwise`. */
void judge_otherwise(struct exchange *exchange, const struct api_call *call);

/* Whether `approve.confirm` lists this. */
bool gateway_confirms(const struct gateway *gateway, const char *kind);
