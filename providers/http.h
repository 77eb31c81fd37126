/* One blocking request to an issuer. No redirect is followed, and no metadata address is dialled. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/json.h"

#define HTTP_REPLY_MAX MIB
#define HTTP_TIMEOUT_S 15L

struct http_request {
    const char *method;
    const char *url;
    const char *const *headers;                /* Optional: "Name: value"; ends with NULL. */
    const char *bearer;                        /* Optional. */
    const char *body;                          /* Optional. */
    const char *certificate, *certificate_key; /* Optional: a client's, in PEM. */
    long timeout_s;                            /* 0 for HTTP_TIMEOUT_S. */
    /* Carry on when the run ends. For requests whose reply is a token to revoke, and for revoking. */
    bool see_through;
};

struct http_reply {
    long status;
    json_t *headers; /* By lower-case name. */
    struct buf body;
    json_t *json;   /* The body, if it is a JSON object. */
    bool transient; /* With a failure: another try may work. */
};

/* Uses the connect_to, proxy and ca_file of `network`. Clears `reply` first. Any status is a success. */
int http_send(const json_t *network, const struct http_request *request, struct http_reply *reply,
              struct error *error);
/* How many of this thread's `see_through` POSTs went out and were not refused. Each may have made a token. */
unsigned http_unrefused_posts(void);
/* The time by the server's Date header; ours if there is none. */
time_t http_server_time(const struct http_reply *reply);
void http_reply_clear(struct http_reply *reply);
#define AUTO_REPLY CLEANUP(http_reply_clear)
