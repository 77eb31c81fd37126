/* Somebody who has proved who they are, by an OIDC token or a client certificate. */
#pragma once

#include "common/digest.h"
#include "common/json.h"

#include <time.h>

struct caller {
    unsigned references;
    json_t
        *claims; /* A token's own. For a certificate: iss "certificate", sub, cn, o, ou, dns, uri, email. */
    const char *issuer; /* These two lie in `claims`. Each is UTF-8, not empty, with no control character. */
    const char *subject;
    /* {issuer, subject, user?, login?}, as the store takes a caller. "login" is empty if its claim is
     * missing. */
    json_t *requester;
    json_t *trail; /* The claims that lead to a job or a person, for records; or NULL. */
    /*
     * Of all the claims but those that change when a token is renewed. Two jobs of one workflow have one
     * subject and differ here, so a lease is only ever lent again to the same `holder`.
     */
    struct digest holder;
    time_t expires_at; /* Of the proof. */
    json_t *decisions; /* The latest few, for decide.c. A caller does not outlast a reload. */
};

/* `issuer` is the entry of service.issuers, or NULL. NULL unless the claims have a usable "sub". */
struct caller *caller_new(json_t *claims, const json_t *issuer, time_t expires_at);
/* The claims without those that change when a token is renewed. */
json_t *caller_lasting_claims(const struct caller *caller);
/*
 * Its `requester`, with a "user" that a policy's ${user} can take. Two issuers can have one subject, and a
 * job's has characters that a cloud could read as a pattern, so its start and caller_key stand for it.
 */
json_t *caller_with_user(const struct caller *caller);
/* The key of a caller's counts and rows. A NULL issuer stands for any. */
struct digest caller_key(const char *issuer, const char *subject);
struct caller *caller_hold(struct caller *caller);
/* Accepts NULL, and leaves NULL behind. */
void caller_release(struct caller **caller);
