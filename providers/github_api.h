/* Calls to GitHub's REST API, with its rules for clocks, rate limits and passing faults. */
#pragma once

#include "providers/http.h"
#include "providers/provider.h"
#include "providers/signing_key.h"

/* What is remembered of one App between calls, which several threads may make at once. */
struct github_app {
    struct signing_key *key;
    _Atomic time_t clock_offset;      /* GitHub's clock less ours, once it has objected. */
    _Atomic int64_t limited_until_ms; /* No call is made before this. */
    json_t *installations;            /* Ids, by repository; under the provider's lock. */
};

/* The provider's App, whose key is read on first use. */
struct github_app *github_app_load(struct provider *provider, struct error *error);

struct github_call {
    const char *method;
    const char *path;
    const char *body;
    long timeout_s;
    bool see_through;
};

/* One try, authenticated by a token. */
int github_call_with(const struct provider *provider, const struct github_call *call, const char *token,
                     struct http_reply *reply, struct error *error);
/* As the App, with retries. A rate limit, a 401 and a lasting 5xx are failures; other statuses are the
 * caller's. */
int github_call_as_app(const struct provider *provider, struct github_app *app,
                       const struct github_call *call, struct http_reply *reply, struct error *error);
/* Seconds to wait if the reply is a rate limit, else -1. */
int64_t github_rate_limit(const struct http_reply *reply);
/* Fails with the status, GitHub's own words, and the remedy. */
int github_refusal(const struct http_reply *reply, const char *remedy, struct error *error);
