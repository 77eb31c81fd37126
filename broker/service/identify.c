#include "broker/service/identify.h"

#include "broker/service/connection.h"
#include "broker/service/oidc/verifier.h"

#include <stdlib.h>

struct attempt {
    struct request *request;
    char *token;
    enum identify_audience audience;
    identify_done *done;
    uint64_t reloads; /* When it began to wait. */
};

static void on_keys(void *data);

static bool wait_for_keys(const struct attempt *attempt, const char *token, struct issuer_keys *keys)
{
    struct service *service = attempt->request->service;
    struct attempt *later = xcalloc(1, sizeof(*later));
    *later = *attempt;
    later->reloads = service->reloads;
    if (!issuer_keys_await(keys, service->base, service->metrics, on_keys, later)) {
        free(later);
        return false;
    }
    later->token = xstrdup(token);
    return true;
}

static void try_token(const struct attempt *attempt, const char *token, bool may_wait)
{
    struct request *request = attempt->request;
    struct issuer_keys *wanting = NULL;
    struct error error;
    request->caller = verifier_check(request->service->verifier, token,
                                     attempt->audience == AUDIENCE_UNCHECKED, &wanting, &error);
    if (request->caller) {
        attempt->done(request, IDENTIFIED, NULL);
        return;
    }
    if (wanting && may_wait && wait_for_keys(attempt, token, wanting))
        return;
    const char *trouble = wanting ? issuer_keys_trouble(wanting) : NULL;
    attempt->done(request, trouble ? IDENTIFY_UNAVAILABLE : IDENTIFY_REFUSED, trouble ? trouble : error.text);
}

/* A reload in the meantime counts: the request is judged by the policy that is in force now. */
static void on_keys(void *data)
{
    AUTO_FREE struct attempt *attempt = data;
    struct request *request = attempt->request;
    json_decref(request->policy);
    request->policy = json_incref(request->service->policy);
    try_token(attempt, attempt->token, attempt->reloads != request->service->reloads);
    free_wiped(attempt->token);
}

void identify(struct request *request, const char *token, enum identify_audience audience,
              identify_done *done)
{
    if (token) {
        try_token(&(struct attempt){.request = request, .audience = audience, .done = done}, token, true);
        return;
    }
    struct error error;
    request->caller = connection_caller(request->connection, &error);
    done(request, request->caller ? IDENTIFIED : IDENTIFY_REFUSED, request->caller ? NULL : error.text);
}
