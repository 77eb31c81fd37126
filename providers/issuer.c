#include "providers/issuer.h"

#include "common/clock.h"
#include "common/text.h"
#include "providers/stop.h"

#include <string.h>

#define TRIES 5
#define BACKOFF_MS 100
#define DEADLINE_MS (20 * MS_PER_S)
#define CODE_MAX 48
#define CLOCK_SLACK_S 60

const char *oauth_error_code(const struct http_reply *reply)
{
    return json_text_at(reply->json, "error");
}

static const char *code_of(const struct issuer *issuer, const struct http_reply *reply)
{
    const char *code = issuer->code ? issuer->code(reply) : NULL;
    return code && text_made_of(code, TEXT_ALNUM "_") && strlen(code) <= CODE_MAX ? code : "no known reason";
}

static bool is_passing(const struct issuer *issuer, const struct http_reply *reply)
{
    return reply->status == 408 || reply->status == 429 || reply->status >= 500 ||
           (issuer->passing && text_in(code_of(issuer, reply), issuer->passing));
}

static int refusal(const struct issuer *issuer, const struct http_reply *reply, struct error *error)
{
    const char *code = code_of(issuer, reply);
    const struct remedy *remedy = issuer->remedies;
    while (remedy->code && !text_equal(remedy->code, code))
        remedy++;
    return fail(error, "%s answered %ld (%s): %s", issuer->name, reply->status, code,
                is_passing(issuer, reply)
                    ? "it is busy or at fault, and retries did not help; try again later"
                    : remedy->text);
}

static int64_t backoff_ms(const struct http_reply *reply, int try)
{
    /* The clock stands in for chance, so that runs that failed together do not return together. */
    int64_t ms = ((int64_t)BACKOFF_MS << (try - 1)) + clock_wall_ms() % BACKOFF_MS;
    uint64_t asked = 0;
    if (text_to_number(json_text_or(reply->headers, "retry-after", ""), INT32_MAX, &asked) == 0)
        ms += (int64_t)asked * MS_PER_S;
    return ms;
}

int issuer_call_once(const struct issuer *issuer, const json_t *network, const struct http_request *request,
                     struct http_reply *reply, struct error *error)
{
    if (http_send(network, request, reply, error) < 0)
        return -1;
    if (!reply->json && issuer->parse)
        reply->json = issuer->parse(&reply->body);
    if (reply->status / 100 == 2)
        return reply->json ? 0 : issuer_malformed(issuer, "is malformed", error);
    reply->transient = is_passing(issuer, reply);
    return refusal(issuer, reply, error);
}

int issuer_call(const struct issuer *issuer, const json_t *network, const struct http_request *request,
                struct http_reply *reply, struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + DEADLINE_MS;
    struct http_request timed = *request;
    for (int try = 1;; try++) {
        int64_t left_s = (deadline - clock_elapsed_ms()) / MS_PER_S;
        timed.timeout_s = left_s < 1 ? 1 : left_s < HTTP_TIMEOUT_S ? (long)left_s : HTTP_TIMEOUT_S;
        if (issuer_call_once(issuer, network, &timed, reply, error) == 0)
            return 0;
        int64_t wait = backoff_ms(reply, try);
        if (!reply->transient || try == TRIES || clock_elapsed_ms() + wait > deadline ||
            !pause_unless_stopped(wait))
            return -1;
    }
}

int issuer_malformed(const struct issuer *issuer, const char *what, struct error *error)
{
    return fail(error, "the reply from %s %s; check the provider's address, and any proxy on the way",
                issuer->name, what);
}

bool is_token(const char *text)
{
    return text && strlen(text) < ISSUER_TOKEN_MAX && text_made_of(text, TEXT_ALNUM "-._~+/=:!*$%");
}

int issuer_accept(const struct issuer *issuer, const char *token, int64_t lifetime_s, int64_t longest_s,
                  struct credential *credential, struct error *error)
{
    if (!is_token(token))
        return issuer_malformed(issuer, "holds no usable credential", error);
    if (lifetime_s <= 0 || lifetime_s > INT32_MAX)
        return issuer_malformed(issuer, "has no valid expiry", error);
    if (lifetime_s > longest_s + CLOCK_SLACK_S)
        return fail(error,
                    "%s made a credential that lasts %s, beyond the grant's ttl, so it was not lent; shorten "
                    "the lifetime there, or raise ttl",
                    issuer->name, duration_format(lifetime_s).text);
    credential->secret = BUF(ISSUER_TOKEN_MAX);
    credential->lifetime_s = lifetime_s;
    return buf_add_text(&credential->secret, token);
}

int64_t seconds_until(const struct http_reply *reply, const char *when)
{
    time_t end = 0;
    return when && clock_parse(when, &end) == 0 ? end - http_server_time(reply) : 0;
}

json_t *filled_in(const json_t *from, const char *const *keys, const struct mint_request *request,
                  struct error *error)
{
    json_auto_t *chosen = json_object();
    STRV_EACH (key, keys)
        if (json_object_get(from, key))
            json_object_set(chosen, key, json_object_get(from, key));
    struct template_facts facts = {json_text_or(request->loan, "repo", ""), request->user, request->run};
    return template_fill(chosen, &facts, error);
}
