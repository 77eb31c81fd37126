/* What the parts of `stint serve` share. Everything here belongs to the one event loop. */
#pragma once

#include "broker/service/counts.h"
#include "common/error.h"
#include "common/json.h"

#include <event2/event.h>

struct service {
    struct event_base *base;
    /* A reload replaces these four. Whoever needs the JSON later takes a reference, as a request does. */
    json_t *policy;  /* common/policy/policy.h; its "service" section is in common/policy/service.h. */
    json_t *network; /* For http_send and provider_new. */
    struct verifier *verifier;
    struct ssl_ctx_st *tls; /* NULL behind a proxy that ends TLS. */
    uint64_t reloads;
    struct store *store;
    struct metrics *metrics;
    struct counts tally;    /* See tally.h. */
    struct counts unserved; /* By network: connections that ended with no caller served. */
    bool draining;
};

/* A number of the policy's `service` section. */
int64_t service_number(const struct service *service, const char *key);

/* `stint serve`, and `stint explain` for a request's id. */
int command_serve(char **argv);
int command_explain_request(char **argv);
