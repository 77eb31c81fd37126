#include "broker/service/octo/files.h"

#include "broker/service/store/store.h"
#include "broker/worker.h"
#include "common/clock.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/github_api.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define FILE_MAX (32 * KIB)
#define FILES_KEPT 1024
#define STALE_REFRESHES 12 /* While GitHub's limit lasts. */
#define READS_AT_ONCE 64
#define WAITERS_MAX 1024
/* Anybody whom a listed issuer knows can name any file, and each new name costs calls to GitHub. */
#define READS_PER_CALLER 60
#define MODEST_READS 2 /* Those of one exchange. */
#define COUNT_MS (60 * MS_PER_S)
#define READ_TTL_S 300

struct waiter {
    SLIST_ENTRY(waiter) link;
    file_done *done;
    void *data;
};

/* One read from GitHub, which all who want that file wait for. */
struct reading {
    LIST_ENTRY(reading) link;
    SLIST_HEAD(, waiter) waiters;
    struct event_base *base;
    json_t *policy, *network;
    char *key, *path;
    struct provider *provider;
    struct buf token;
    struct file_answer answer;
    struct buf content;
    struct error reason;
};

static struct {
    json_t *policy;      /* Under which all this was read. */
    json_t *files;       /* {KEY: {text?, at_ms}}, the oldest first. */
    struct counts reads; /* By caller. */
    LIST_HEAD(, reading) readings;
    size_t reading_count, waiter_count;
} cache;

static int64_t refresh_ms(const json_t *policy)
{
    return json_integer_value(policy_get(policy, "service", "octo_sts_refresh")) * MS_PER_S;
}

static bool recall(const char *key, int64_t oldest_ms, struct file_answer *answer)
{
    const json_t *file = json_object_get(cache.files, key);
    if (!file || clock_elapsed_ms() - json_number_at(file, "at_ms") >= oldest_ms)
        return false;
    *answer = (struct file_answer){
        json_text_at(file, "text") ? FILE_READ : FILE_ABSENT,
        json_text_or(file, "text", "there is no such file, or the App is not installed there"), 0};
    return true;
}

static void remember(const char *key, const char *text)
{
    json_object_del(cache.files, key);
    json_keep_newest(cache.files, FILES_KEPT - 1);
    json_object_set_new(cache.files, key,
                        json_pack("{so* sI}", "text", text ? json_bytes(text) : NULL, "at_ms",
                                  (json_int_t)clock_elapsed_ms()));
}

static void finish(void *data)
{
    AUTO_FREE struct reading *reading = data;
    struct file_answer answer = reading->answer;
    answer.text = answer.outcome == FILE_READ ? buf_text(&reading->content) : reading->reason.text;
    if ((answer.outcome == FILE_READ || answer.outcome == FILE_ABSENT) && reading->policy == cache.policy)
        remember(reading->key, answer.outcome == FILE_READ ? answer.text : NULL);
    json_auto_t *stale = json_incref(json_object_get(cache.files, reading->key));
    if (answer.outcome == FILE_LIMITED)
        (void)recall(reading->key, STALE_REFRESHES * refresh_ms(reading->policy), &answer);
    LIST_REMOVE(reading, link);
    cache.reading_count--;
    while (!SLIST_EMPTY(&reading->waiters)) {
        AUTO_FREE struct waiter *waiter = SLIST_FIRST(&reading->waiters);
        SLIST_REMOVE_HEAD(&reading->waiters, link);
        cache.waiter_count--;
        waiter->done(waiter->data, &answer);
    }
    provider_free(reading->provider);
    json_decref(reading->policy);
    json_decref(reading->network);
    buf_clear(&reading->token);
    buf_clear(&reading->content);
    free(reading->key);
    free(reading->path);
}

/* GitHub breaks its base64 into lines. */
static int decode(const json_t *file, struct buf *content, struct error *error)
{
    AUTO_BUF struct buf joined = BUF(2 * FILE_MAX);
    for (const char *at = json_text_or(file, "content", ""); *at; at++)
        if (*at != '\n')
            buf_add_char(&joined, *at);
    if (!text_equal(json_text_at(file, "encoding"), "base64") || joined.full ||
        (joined.len > 0 && base64_decode(joined.data, content) < 0) ||
        strlen(buf_text(content)) != content->len)
        return fail(error, "it is not a text file of at most %zu KiB", FILE_MAX / KIB);
    return 0;
}

static void read_blocking(void *data)
{
    struct reading *reading = data;
    struct file_answer *answer = &reading->answer;
    AUTO_REPLY struct http_reply reply = {0};
    if (github_call_with(reading->provider, &(struct github_call){.method = "GET", .path = reading->path},
                         reading->token.data, &reply, &reading->reason) < 0)
        return;
    if (reply.status == 200) {
        answer->outcome =
            decode(reply.json, &reading->content, &reading->reason) < 0 ? FILE_FAILED : FILE_READ;
        return;
    }
    (void)github_refusal(&reply, "check that the file is on the default branch", &reading->reason);
    if (github_rate_limit(&reply) >= 0)
        *answer = (struct file_answer){FILE_LIMITED, .retry_after_s = github_rate_limit(&reply)};
    else if (reply.status == 404)
        answer->outcome = FILE_ABSENT;
}

static void on_token(void *data, const struct store_answer *lent)
{
    struct reading *reading = data;
    if (lent->outcome != STORE_OK) {
        error_set(&reading->reason, "%s", lent->reason);
        reading->answer.retry_after_s = lent->retry_after_s;
        reading->answer.outcome = lent->outcome == STORE_LIMITED  ? FILE_LIMITED
                                  : lent->outcome == STORE_DENIED ? FILE_BARRED
                                  : lent->issuer_status == 404    ? FILE_ABSENT
                                                                  : FILE_FAILED;
    } else if (buf_add_text(&reading->token, lent->secret) == 0 &&
               worker_run(reading->base, read_blocking, finish, reading, &reading->reason) == 0) {
        return;
    }
    finish(reading);
}

static void borrow_token(struct reading *reading, const struct request *request, const char *repo,
                         bool modest)
{
    const struct provider *provider = reading->provider;
    json_auto_t *caller = json_pack("{ss ss}", "issuer", "stint", "subject", "trust policies");
    json_auto_t *loan =
        json_pack("{ss ss ss s{ss} si ss ss}", "provider", provider->name, "host",
                  json_text_at(provider->settings, "host"), "repo", repo, "permissions", "contents", "read",
                  "ttl", READ_TTL_S, "deliver", "proxy", "rule", "service.octo_sts");
    store_lend(
        request->service->store,
        &(struct store_request){
            .id = request->id, .caller = caller, .instance = "", .loan = loan, .own = true, .modest = modest},
        on_token, reading);
}

static struct reading *reading_new(const struct request *request, const char *provider, const char *key,
                                   const char *path)
{
    json_t *providers = json_object_get(request->policy, "providers");
    struct reading *reading = xcalloc(1, sizeof(*reading));
    *reading = (struct reading){.base = request->service->base,
                                .policy = json_incref(request->policy),
                                .network = json_incref(request->service->network),
                                .key = xstrdup(key),
                                .path = xstrdup(path),
                                .token = BUF(FILE_MAX),
                                .content = BUF(FILE_MAX),
                                .answer.outcome = FILE_FAILED,
                                .reason = {"the token is too large"}};
    /* The name must outlive the request that gave it. */
    reading->provider = provider_new(json_object_iter_key(json_object_iter_at(providers, provider)),
                                     json_object_get(providers, provider), reading->network);
    LIST_INSERT_HEAD(&cache.readings, reading, link);
    cache.reading_count++;
    return reading;
}

/* Returns how many the caller has caused of late, with this one. */
static int64_t count_read(const struct caller *caller)
{
    return counts_add(&cache.reads, caller_key(caller->issuer, caller->subject).hex, COUNT_MS);
}

/* A reload forgets every file, which is also how an operator makes a change count at once. */
static void follow_reloads(const struct service *service)
{
    if (cache.policy == service->policy)
        return;
    json_decref(cache.policy);
    json_decref(cache.files);
    cache.policy = json_incref(service->policy);
    cache.files = json_object();
}

static struct reading *reading_of(const char *key)
{
    struct reading *reading = NULL;
    LIST_FOREACH (reading, &cache.readings, link)
        if (reading->policy == cache.policy && text_equal(reading->key, key))
            break;
    return reading;
}

void octo_file_read(struct request *request, const char *provider, const char *repo, const char *name,
                    file_done *done, void *data)
{
    follow_reloads(request->service);
    AUTO_FREE char *path = xasprintf("/repos/%s/contents/.github/chainguard/%s", repo, name);
    AUTO_FREE char *key = xasprintf("%s %s", provider, path);
    struct file_answer answer = {FILE_LIMITED, "too many files are being asked for", COUNT_MS / MS_PER_S};
    struct reading *begun = reading_of(key);
    bool known = recall(key, refresh_ms(request->policy), &answer);
    int64_t reads = known || begun ? 0 : count_read(request->caller);
    if (known || cache.waiter_count >= WAITERS_MAX || reads > READS_PER_CALLER ||
        (!begun && cache.reading_count >= READS_AT_ONCE)) {
        done(data, &answer);
        return;
    }
    struct reading *reading = begun ? begun : reading_new(request, provider, key, path);
    struct waiter *waiter = xcalloc(1, sizeof(*waiter));
    *waiter = (struct waiter){.done = done, .data = data};
    SLIST_INSERT_HEAD(&reading->waiters, waiter, link);
    cache.waiter_count++;
    if (!begun)
        borrow_token(reading, request, repo, reads <= MODEST_READS);
}
