/* Finds out who sent a request. */
#pragma once

#include "broker/service/request.h"

enum identify_audience {
    AUDIENCE_OURS,
    AUDIENCE_UNCHECKED, /* The route must check "aud" itself. */
};

enum identify_outcome {
    IDENTIFIED,
    IDENTIFY_REFUSED,
    IDENTIFY_UNAVAILABLE, /* The issuer's keys cannot be had; another try may work. */
};

/* With IDENTIFIED, request->caller is set. Otherwise `reason` is for the log, and the request is unanswered.
 */
typedef void identify_done(struct request *request, enum identify_outcome outcome, const char *reason);

/* By `token`, or if that is NULL by the client certificate. `done` is called once, perhaps before this
 * returns. */
void identify(struct request *request, const char *token, enum identify_audience audience,
              identify_done *done);
