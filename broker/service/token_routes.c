/* /v1/token (RFC 8693), /v1/revoke (RFC 7009) and /v1/loans. docs/openapi.json describes them. */
#include "broker/service/decide.h"
#include "broker/service/identify.h"
#include "broker/service/routes.h"
#include "broker/service/tally.h"
#include "broker/service/token_reply.h"
#include "common/policy/caller_loans.h"
#include "common/text.h"

#include <string.h>

#define EXCHANGE "urn:ietf:params:oauth:grant-type:token-exchange"

static void on_lent(void *request, const struct store_answer *answer)
{
    if (!request_answer_trouble(request, answer))
        reply_with_token(request, answer);
}

static void lend(struct request *request)
{
    const struct caller *caller = request->caller;
    const char *run = request_parameter(request, "run");
    char instance[sizeof(caller->holder.hex) + WISH_RUN_MAX_LEN];
    stpcpy(stpcpy(instance, caller->holder.hex), run ? run : "");
    json_auto_t *details =
        json_pack("{ss ss* sO*}", "peer", request->peer, "client_run", run, "claims", caller->trail);
    json_t *loan = json_object_get(request->decision, "loan");
    bool forge = json_object_get(loan, "permissions");
    json_auto_t *requester = forge ? json_incref(caller->requester) : caller_with_user(caller);
    store_lend(request->service->store,
               &(struct store_request){.id = request->id,
                                       .caller = requester,
                                       .instance = instance,
                                       .loan = loan,
                                       .variant = request_parameter(request, "variant"),
                                       .details = details,
                                       .fresh = text_equal(request_parameter(request, "fresh"), "true")},
               on_lent, request);
}

static void on_subject(struct request *request, enum identify_outcome outcome, const char *reason)
{
    if (outcome != IDENTIFIED)
        request_refuse(request, outcome == IDENTIFY_REFUSED ? REBUFF_SUBJECT : REBUFF_UNAVAILABLE, "%s",
                       reason);
    else if (decide_exchange(request) == 0)
        lend(request);
}

static void exchange(struct request *request)
{
    const char *grant_type = request_parameter(request, "grant_type");
    struct error error;
    if (!grant_type)
        request_refuse(request, REBUFF_MALFORMED, "send a form with one grant_type, " EXCHANGE);
    else if (!text_equal(grant_type, EXCHANGE))
        request_rebuff(request, REBUFF_GRANT_TYPE);
    else if (wish_check_envelope(request, &error) < 0)
        request_refuse(request, REBUFF_MALFORMED, "%s", error.text);
    else
        identify(request, request_parameter(request, "subject_token"), AUDIENCE_OURS, on_subject);
}

static void on_revoked(void *request, const struct store_answer *answer)
{
    if (!request_answer_trouble(request, answer))
        request_reply_json(request, HTTP_STATUS_OK, json_object());
}

/* No limit may keep a token alive, so only those that are not being lent count against one. */
static void revoke_token(struct request *request)
{
    struct store *store = request->service->store;
    const char *token = request_parameter(request, "token");
    if (!token) {
        request_refuse(request, REBUFF_MALFORMED, "send a form with one token");
        return;
    }
    request->returns_loan = store_has_lent(store, token);
    if (!request->returns_loan) {
        if (tally_is_spent(request)) {
            request_refuse(request, REBUFF_LIMITED,
                           "the address has sent too many unknown tokens (service.limits.requests)");
            return;
        }
        tally_add(request);
    }
    store_revoke(store, request->id, token, on_revoked, request);
}

static void on_lister_checked(void *data, const struct store_answer *answer)
{
    struct request *request = data;
    struct repo repo;
    struct error error;
    if (answer->outcome == STORE_DENIED) {
        request_refuse(request, REBUFF_FORBIDDEN, "%s", answer->reason);
        return;
    }
    if (request_answer_trouble(request, answer))
        return;
    if (wish_read_resource(request, &repo, &error) < 0) {
        request_refuse(request, REBUFF_MALFORMED, "%s", error.text);
        return;
    }
    struct loan_query query = {.claims = request->caller->claims, .repo = &repo};
    reply_with_loans(request, caller_loans(request->policy, &query));
}

static void list_loans(struct request *request)
{
    if (tally_is_spent(request)) {
        request_refuse(request, REBUFF_LIMITED, TALLY_REASON);
        return;
    }
    tally_add(request);
    store_check_caller(request->service->store, request->caller->requester, on_lister_checked, request);
}

const struct service_route token_routes[] = {
    {"/v1/token", HTTP_POST, ROUTE_OPEN, .handle = exchange},
    {"/v1/revoke", HTTP_POST, ROUTE_OPEN, .handle = revoke_token},
    {"/v1/loans", HTTP_GET, ROUTE_CALLER, .handle = list_loans},
    {0},
};
