/*
 * One request to a judged host, from its head to the end of its reply. A judge ends its work with one call of
 * exchange_pass, exchange_deny or exchange_fail, at once or after any number of waits.
 */
#pragma once

#include "broker/forge/advert.h"
#include "broker/forge/push.h"
#include "broker/gateway/errand.h"
#include "broker/gateway/relay.h"
#include "broker/gateway/route.h"
#include "broker/gateway/screen.h"

#define EXCHANGE_JSON_MAX MIB
#define EXCHANGE_REPLY_MAX (2 * MIB) /* Of a reply that is learnt from. A larger one only passes. */
#define EXCHANGE_HELD_MAX (64 * MIB) /* Of all bodies that wait in memory. */

struct exchange;
typedef void exchange_step(struct exchange *exchange);

struct exchange {
    /* These last as long as the connection. */
    struct gateway *gateway;
    struct route route;
    json_t *site; /* See common/network.h. NULL for a host that is only read. */
    struct relay *relay;

    struct http_head *request;
    struct url url;
    bool presented; /* The request came with an Authorization. */
    bool errors_in_json;

    /* The credential to add, if `loan` is set. */
    json_t *loan;
    bool writes;
    const char *header; /* NULL for a Basic login. */
    const char *prefix;

    /* Optional. `learn` gets a whole reply of status 200 before the client does. */
    void (*learn)(struct exchange *exchange, struct bytes reply);
    void (*review)(struct exchange *exchange, struct http_head *reply);
    bool converts_advert;

    /* The judge's own. */
    json_t *notes;
    const char *what;
    struct push push;
    struct advert advert;
    struct errand *errand;

    /* Where a person is asked. */
    json_t *call;
    void (*answered)(struct exchange *exchange, const char *why);
    json_t *approval; /* The id of the record that decided. */
    bool prefaced;    /* git has been told to wait, so the reply has begun. */

    /* While waiting. */
    exchange_step *next, *after_json;
    struct secure_dial *dial;
    struct buf secret;
    struct buf username;
    size_t held, held_of_reply;
};

/* Serves a client whose TLS to the route's target has been ended. Takes the client. */
void exchange_serve(struct client *client, const struct route *route);

/* The judges. */
void judge_host(struct exchange *exchange);
void judge_forge(struct exchange *exchange);

/* Goes on with `next` once `len` bytes of the body, or all of it, are there. */
void exchange_gather(struct exchange *exchange, size_t len, exchange_step *next);
struct bytes exchange_body(const struct exchange *exchange, bool *complete);
/* Gathers a body that must be one JSON object, and puts that in `notes`. */
void exchange_gather_json(struct exchange *exchange, exchange_step *next);
/* Replaces a whole body, so that the server reads what was judged. */
void exchange_set_json(struct exchange *exchange, const json_t *body);

/* Goes on with `next` once the loan's secret, for reading or as `writes` says, is in the exchange. */
void exchange_borrow(struct exchange *exchange, exchange_step *next);
/* Adds that secret to a request of the gateway's own. `header` and `prefix` are as above. */
void exchange_sign(const struct exchange *exchange, struct http_head *request, const char *header,
                   const char *prefix);

/* After that: starts an errand that reads `target`, which this takes, from the forge's API. */
void exchange_get_from_api(struct exchange *exchange, char *target, errand_fn *done);

/* Takes a reply of the broker's that a person may have a say in. True if it only says that they are being
 * asked. */
bool exchange_still_waits(struct exchange *exchange, const json_t *reply);
/* Records the decision, with more `fields` (taken; may be NULL), and sends the request on. */
void exchange_pass(struct exchange *exchange, const char *rule, json_t *fields);
/* Sends it on once these records are in the log. Takes the list. */
void exchange_pass_recorded(struct exchange *exchange, const char *event, json_t *records);
/* Sends it on with no record. */
void exchange_forward(struct exchange *exchange);

/* Refuses by a rule, and records that. */
void exchange_deny(struct exchange *exchange, const char *rule, const char *format, ...) PRINTF(3, 4);
/* Ends a request that could not be judged or sent. */
void exchange_fail(struct exchange *exchange, enum http_status status, const char *format, ...) PRINTF(3, 4);

size_t exchange_loan_index(const struct exchange *exchange);
