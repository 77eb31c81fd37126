/* Refusals: the caller gets a fixed text and the request's id, and the log gets the reason. */
#include "broker/service/request.h"

#include "broker/service/routes.h"
#include "broker/service/tally.h"

#define RETRY_DEFAULT_S 5
#define ASK "; an operator can see why with `stint explain` and the request's id"

static const struct {
    enum http_status status;
    bool recorded;
    const char *code;
    const char *text;
} rebuffs[] = {
    [REBUFF_MALFORMED] = {400, false, "invalid_request", "the request is malformed"},
    [REBUFF_GRANT_TYPE] = {400, false, "unsupported_grant_type",
                           "grant_type must be urn:ietf:params:oauth:grant-type:token-exchange"},
    [REBUFF_SUBJECT] = {400, true, "invalid_request", "the caller's identity was not accepted" ASK},
    [REBUFF_TARGET] = {400, true, "invalid_target", "this is not granted" ASK},
    [REBUFF_PENDING] = {400, false, "authorization_pending", "an operator has yet to approve; ask again"},
    [REBUFF_UNIDENTIFIED] = {401, true, "invalid_token", "the caller's identity was not accepted" ASK},
    [REBUFF_FORBIDDEN] = {403, true, "access_denied", "this is not granted" ASK},
    [REBUFF_NOT_FOUND] = {404, false, "not_found", "there is no such route"},
    [REBUFF_LIMITED] = {429, true, "slow_down", "too many requests; try again after Retry-After"},
    [REBUFF_ISSUER] = {502, true, "server_error", "the credential could not be made" ASK},
    [REBUFF_UNAVAILABLE] = {503, true, "temporarily_unavailable", "the service cannot answer now; try again"},
};

static void reply_error(struct request *request, enum http_status status, const char *code, const char *text)
{
    request_reply_json(request, status,
                       json_pack("{ss so ss}", "error", code, "error_description", json_printable(text),
                                 "request_id", request->id));
}

void request_reject(struct request *request, enum http_status status, const char *text)
{
    reply_error(request, status, rebuffs[REBUFF_MALFORMED].code, text);
}

void request_rebuff(struct request *request, enum rebuff rebuff)
{
    if (request->retry_after_s <= 0 && (rebuff == REBUFF_LIMITED || rebuff == REBUFF_UNAVAILABLE))
        request->retry_after_s = RETRY_DEFAULT_S;
    reply_error(request, rebuffs[rebuff].status, rebuffs[rebuff].code, rebuffs[rebuff].text);
}

void request_record_refusal(const struct request *request, json_t *fields)
{
    if (tally_add(request) > EXCESS_RECORDED) {
        json_decref(fields);
        store_drop_denial(request->service->store);
        return;
    }
    json_object_update_missing_new(
        fields, json_pack("{ss ss ss ss sO*}", "what", request->caller ? "request" : "identity", "request",
                          request->id, "route", request->route->path, "peer", request->peer, "requester",
                          request->caller ? request->caller->requester : NULL));
    store_record(request->service->store, "deny", fields, NULL, NULL);
}

void request_refuse(struct request *request, enum rebuff rebuff, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *reason = xvasprintf(format, args);
    va_end(args);
    if (rebuffs[rebuff].recorded)
        request_record_refusal(request, json_pack("{so}", "reason", json_printable(reason)));
    if (rebuff == REBUFF_MALFORMED)
        request_reject(request, HTTP_STATUS_BAD_REQUEST, reason);
    else
        request_rebuff(request, rebuff);
}

bool request_answer_trouble(struct request *request, const struct store_answer *answer)
{
    static const enum rebuff by_outcome[] = {
        [STORE_DENIED] = REBUFF_TARGET,           [STORE_PENDING] = REBUFF_PENDING,
        [STORE_LIMITED] = REBUFF_LIMITED,         [STORE_FAILED] = REBUFF_ISSUER,
        [STORE_UNAVAILABLE] = REBUFF_UNAVAILABLE,
    };
    if (answer->outcome == STORE_OK)
        return false;
    request->retry_after_s = answer->retry_after_s;
    if (answer->outcome == STORE_INVALID && request->route->access == ROUTE_OPERATOR)
        request_reject(request, HTTP_STATUS_BAD_REQUEST, answer->reason);
    else
        request_rebuff(request, by_outcome[answer->outcome]);
    return true;
}
