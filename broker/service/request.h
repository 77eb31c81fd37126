/*
 * One whole request. Its handler answers it exactly once, at once or later, and that frees it. Until then it
 * stays valid, even if its connection has gone or the policy was reloaded.
 */
#pragma once

#include "broker/gateway/http_head.h"
#include "broker/service/caller.h"
#include "broker/service/service.h"
#include "broker/service/store/store.h"
#include "common/request_id.h"

struct request {
    struct service *service;
    json_t *policy; /* As it was when the request arrived. */
    char id[sizeof(REQUEST_ID_PREFIX) + REQUEST_ID_DIGITS];
    char peer[INET6_ADDRSTRLEN];
    struct http_head head;
    /* The query's and a form body's parameters: each name has a list of UTF-8 values with no control
     * character. */
    json_t *parameters;
    json_t *body;          /* The body, if it is application/json. It is an object. */
    struct caller *caller; /* Once identified. */
    int64_t retry_after_s; /* Set this before answering, for a Retry-After header. */
    bool returns_loan;     /* It holds a lent token, which makes its sender a caller of sorts. */

    /* The rest is the server's. */
    const struct service_route *route;
    struct connection *connection;
    int64_t arrived_ms;
    const char *allow; /* For an Allow header. */
    json_t *decision;  /* Of an exchange: see decide.h. */
};

struct request *request_new(struct service *service, struct connection *connection, const char *peer);
/* Reads the query and the body. On failure the request has been answered. */
int request_read_parameters(struct request *request, const char *body, size_t len);

/* A parameter's value. NULL if it is missing, empty or repeated. */
const char *request_parameter(const struct request *request, const char *name);
/* The token of the request's one "Authorization: Bearer" header, or NULL. */
const char *request_bearer(const struct request *request);

void request_reply(struct request *request, enum http_status status, const char *type,
                   const struct buf *body);
/* Takes over `body`. */
void request_reply_json(struct request *request, enum http_status status, json_t *body);

/* What a caller is told. Each has a fixed status, OAuth error code and text. */
enum rebuff {
    REBUFF_MALFORMED,    /* 400 invalid_request. Alone here, its reason is shown, and it is not recorded. */
    REBUFF_GRANT_TYPE,   /* 400 unsupported_grant_type; not recorded */
    REBUFF_SUBJECT,      /* 400 invalid_request: a subject_token was not accepted */
    REBUFF_TARGET,       /* 400 invalid_target: the policy, a block or the forge says no */
    REBUFF_PENDING,      /* 400 authorization_pending; set retry_after_s */
    REBUFF_UNIDENTIFIED, /* 401 invalid_token */
    REBUFF_FORBIDDEN,    /* 403 access_denied */
    REBUFF_NOT_FOUND,    /* 404 not_found; not recorded */
    REBUFF_LIMITED,      /* 429 slow_down; set retry_after_s */
    REBUFF_ISSUER,       /* 502 server_error: a provider failed */
    REBUFF_UNAVAILABLE,  /* 503 temporarily_unavailable */
};

/* Answers {error, error_description, request_id}, and puts the reason on record. */
void request_refuse(struct request *request, enum rebuff rebuff, const char *format, ...) PRINTF(3, 4);
/* Only answers: for a refusal that is on record already. */
void request_rebuff(struct request *request, enum rebuff rebuff);
/* Answers invalid_request with this status, and shows the text. Nothing is recorded. */
void request_reject(struct request *request, enum http_status status, const char *text);
/* Unless the store's answer is STORE_OK, passes it on as a refusal and returns true. */
bool request_answer_trouble(struct request *request, const struct store_answer *answer);
/*
 * Only records, for a route with errors of its own shape: a `deny` with the request's id, route, peer and
 * caller. Takes over `fields`, which has "reason".
 */
void request_record_refusal(const struct request *request, json_t *fields);
