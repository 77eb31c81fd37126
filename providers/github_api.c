#include "providers/github_api.h"

#include "common/clock.h"
#include "common/text.h"
#include "providers/jwt.h"
#include "providers/stop.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define JWT_BACKDATE_S 60
#define JWT_LIFE_S 540
#define TRIES 4
#define BACKOFF_MS 250
#define RATE_WAIT_MOST_S 5 /* A longer limit is reported at once, not sat out. */
#define RATE_WAIT_DEFAULT_S 60
#define RATE_WAIT_SANE_S 3600

int github_call_with(const struct provider *provider, const struct github_call *call, const char *token,
                     struct http_reply *reply, struct error *error)
{
    const char *headers[] = {"Accept: application/vnd.github+json", "X-GitHub-Api-Version: 2022-11-28",
                             call->body ? "Content-Type: application/json" : NULL, NULL};
    AUTO_FREE char *url = xasprintf("%s%s", json_text_at(provider->settings, "api_url"), call->path);
    struct http_request request = {
        .method = call->method,
        .url = url,
        .headers = headers,
        .bearer = token,
        .body = call->body,
        .timeout_s = call->timeout_s,
        .see_through = call->see_through,
    };
    return http_send(provider->network, &request, reply, error);
}

int github_refusal(const struct http_reply *reply, const char *remedy, struct error *error)
{
    const char *words = json_text_or(reply->json, "message", "no reason given");
    /* A server that echoes the request must not put a JWT or a token into the log. */
    if (strstr(words, "eyJ") || strstr(words, "ghs_"))
        words = "reason withheld";
    return fail(error, "GitHub answered %ld (%.200s); %s", reply->status, words, remedy);
}

int64_t github_rate_limit(const struct http_reply *reply)
{
    if (reply->status != 403 && reply->status != 429)
        return -1;
    uint64_t number = 0;
    int64_t wait = RATE_WAIT_DEFAULT_S;
    if (text_to_number(json_text_or(reply->headers, "retry-after", ""), INT32_MAX, &number) == 0)
        wait = (int64_t)number;
    else if (text_equal(json_text_at(reply->headers, "x-ratelimit-remaining"), "0") &&
             text_to_number(json_text_or(reply->headers, "x-ratelimit-reset", ""), UINT32_MAX, &number) == 0)
        wait = (int64_t)number - http_server_time(reply);
    else if (reply->status == 403 && !strcasestr(json_text_or(reply->json, "message", ""), "rate limit"))
        return -1;
    return wait < 1 ? 1 : wait > RATE_WAIT_SANE_S ? RATE_WAIT_SANE_S : wait;
}

static int sign(const struct provider *provider, const struct github_app *app, time_t clock_offset,
                struct buf *jwt, struct error *error)
{
    json_int_t now = time(NULL) + clock_offset;
    json_t *issuer = json_object_get(provider->settings, "client_id");
    json_auto_t *claims = json_pack("{sI sI sO}", "iat", now - JWT_BACKDATE_S, "exp", now + JWT_LIFE_S, "iss",
                                    issuer ? issuer : json_object_get(provider->settings, "app_id"));
    return jwt_sign(app->key, PADDING_PKCS1, NULL, claims, jwt, error);
}

static int wait_out_limit(const struct github_app *app, struct error *error)
{
    int64_t ms = app->limited_until_ms - clock_elapsed_ms();
    if (ms <= RATE_WAIT_MOST_S * MS_PER_S)
        return pause_unless_stopped(ms) ? 0 : fail(error, "the run ended");
    int64_t seconds = (ms + MS_PER_S - 1) / MS_PER_S;
    return fail(error, "GitHub's rate limit for this App is used up; try again in %s, at %s",
                duration_format(seconds).text, clock_format(time(NULL) + seconds).text);
}

/* Whether the reply shows that our clock was wrong, even with the offset that its request used. */
static bool correct_clock(struct github_app *app, time_t used, const struct http_reply *reply)
{
    time_t offset = http_server_time(reply) - time(NULL);
    if (imaxabs(offset - used) < JWT_BACKDATE_S / 2)
        return false;
    app->clock_offset = offset;
    return true;
}

int github_call_as_app(const struct provider *provider, struct github_app *app,
                       const struct github_call *call, struct http_reply *reply, struct error *error)
{
    bool corrected = false;
    for (int try = 1; try <= TRIES; try++) {
        AUTO_BUF struct buf jwt = BUF(4 * KIB);
        time_t offset = app->clock_offset;
        if (wait_out_limit(app, error) < 0 || sign(provider, app, offset, &jwt, error) < 0)
            return -1;
        int r = github_call_with(provider, call, jwt.data, reply, error);
        if (r < 0 && !reply->transient)
            return -1;

        if (r < 0 || reply->status >= 500) {
            if (r == 0)
                (void)github_refusal(reply, "the fault is at its end, so try again later", error);
            if (try < TRIES && !pause_unless_stopped(BACKOFF_MS << (try - 1)))
                return -1;
        } else if (github_rate_limit(reply) >= 0) {
            app->limited_until_ms = clock_elapsed_ms() + github_rate_limit(reply) * MS_PER_S;
            (void)github_refusal(reply, "this App is at its rate limit, so try again later", error);
        } else if (reply->status == 401) {
            (void)github_refusal(
                reply,
                "check that app_id or client_id and the key belong to one App, and this machine's clock",
                error);
            if (corrected || !correct_clock(app, offset, reply))
                return -1;
            corrected = true;
        } else {
            return 0;
        }
    }
    return -1;
}
