/* What the calls to all clouds share: retries, refusals, and the checks on what comes back. */
#pragma once

#include "common/policy/template.h"
#include "providers/http.h"
#include "providers/provider.h"

#define ISSUER_TOKEN_MAX (32 * KIB)

/* A row of a table of refusals. The last has no code, and stands for all others. */
struct remedy {
    const char *code;
    const char *text; /* Cause and remedy. */
};

struct issuer {
    const char *name;
    /* Optional: the word in a reply that says what went wrong, or NULL. */
    const char *(*code)(const struct http_reply *reply);
    /* Optional: turns a body that is not JSON into reply->json. */
    json_t *(*parse)(const struct buf *body);
    const char *const *passing; /* Optional: codes that mean "try again", whatever the status. */
    const struct remedy *remedies;
};

/* The `code` of an OAuth server. */
const char *oauth_error_code(const struct http_reply *reply);

/*
 * Succeeds with a 2xx reply that has `json`. Throttling, 5xx and broken connections are tried again with
 * backoff, within a deadline. An error quotes the issuer's code but never its words, which may echo a secret.
 */
int issuer_call(const struct issuer *issuer, const json_t *network, const struct http_request *request,
                struct http_reply *reply, struct error *error);
/* One try of that. After a failure, reply->transient says whether another may work. */
int issuer_call_once(const struct issuer *issuer, const json_t *network, const struct http_request *request,
                     struct http_reply *reply, struct error *error);
/* Fails, saying that a reply lacks `what`. */
int issuer_malformed(const struct issuer *issuer, const char *what, struct error *error);

/* Whether the text can be a credential in a header, a URL or a line. It may be NULL. */
bool is_token(const char *text);
/* Puts a token into `credential`. Fails if it outlives `longest_s`, since nothing could end it sooner. */
int issuer_accept(const struct issuer *issuer, const char *token, int64_t lifetime_s, int64_t longest_s,
                  struct credential *credential, struct error *error);
/* Seconds from the reply's own date until an RFC 3339 time. 0 if that is NULL or not valid. */
int64_t seconds_until(const struct http_reply *reply, const char *when);

/* A provider's settings, or a loan's: those under `keys`, filled in for one request. */
json_t *filled_in(const json_t *from, const char *const *keys, const struct mint_request *request,
                  struct error *error);
