#include "broker/service/oidc/issuer_keys.h"

#include "broker/worker.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/text.h"
#include "providers/http.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define DOCUMENT_MAX (256 * KIB)
#define REFRESH_DEFAULT_S 300
/* While the issuer is away, keys stay in use for this many times `refresh`. */
#define STALE_REFRESHES 12
/* Requests cause this many fetches at once, and then one in each interval. */
#define FETCH_BURST 3
#define FETCH_INTERVAL_MS (10 * MS_PER_S)
#define WAITERS_MOST 1024

struct waiter {
    void (*done)(void *);
    void *data;
};

struct issuer_keys {
    json_t *settings;
    json_t *network;
    int64_t refresh_s;
    struct jwk_set set;
    uint64_t version;
    int64_t confirmed_ms;
    int64_t rested_ms; /* When the whole burst is available again. */
    struct error trouble;
    struct event *timer;
    struct metrics *metrics;
    struct waiter *waiters;
    size_t waiter_count;
    bool abandoned;

    bool fetching; /* While it is set, the next two belong to the fetch's thread. */
    struct jwk_set fetched;
    struct error fetch_error;
};

static json_t *fetch_document(const json_t *network, const char *url, struct error *error)
{
    AUTO_REPLY struct http_reply reply = {0};
    struct http_request request = {
        .method = "GET", .url = url, .headers = (const char *const[]){"Accept: application/json", NULL}};
    if (http_send(network, &request, &reply, error) < 0)
        return NULL;
    if (reply.status == 200 && reply.json && reply.body.len <= DOCUMENT_MAX)
        return json_incref(reply.json);
    error_set(error, "%.255s answered with status %ld, and no JSON object of up to %zu KiB", url,
              reply.status, DOCUMENT_MAX / KIB);
    return NULL;
}

static int discover(const char *issuer, const json_t *network, struct jwk_set *set, struct error *error)
{
    AUTO_FREE char *url =
        xasprintf("%s%s.well-known/openid-configuration", issuer, text_ends_with(issuer, "/") ? "" : "/");
    json_auto_t *configuration = fetch_document(network, url, error);
    if (!configuration)
        return -1;
    if (!text_equal(json_text_at(configuration, "issuer"), issuer))
        return fail(error, "its discovery document is for \"%.255s\"; list the issuer as it spells itself",
                    json_text_or(configuration, "issuer", ""));
    const char *where = json_text_or(configuration, "jwks_uri", "");
    if (!text_after(where, "https://"))
        return fail(error, "its jwks_uri is not an https:// URL");
    json_auto_t *document = fetch_document(network, where, error);
    return document ? jwk_set_read(set, document, error) : -1;
}

static void fetch_blocking(void *data)
{
    struct issuer_keys *keys = data;
    (void)discover(json_text_at(keys->settings, "url"), keys->network, &keys->fetched, &keys->fetch_error);
}

static void take_fetched(struct issuer_keys *keys)
{
    metrics_count(keys->metrics, keys->fetched.document ? COUNT_KEY_FETCHES : COUNT_KEY_FETCHES_FAILED);
    if (!keys->fetched.document) {
        error_set(&keys->trouble, "cannot get the keys of %s: %s", json_text_at(keys->settings, "url"),
                  keys->fetch_error.text);
        say("%s", keys->trouble.text);
        return;
    }
    keys->version += !json_equal(keys->fetched.document, keys->set.document);
    jwk_set_clear(&keys->set);
    keys->set = keys->fetched;
    keys->fetched = (struct jwk_set){0};
    keys->confirmed_ms = clock_elapsed_ms();
    keys->trouble.text[0] = '\0';
}

static void on_fetched(void *data)
{
    struct issuer_keys *keys = data;
    AUTO_FREE struct waiter *waiters = TAKE(keys->waiters);
    size_t count = keys->waiter_count;
    keys->waiter_count = 0;
    keys->fetching = false;
    if (keys->abandoned)
        issuer_keys_free(keys);
    else
        take_fetched(keys);
    for (size_t i = 0; i < count; i++)
        waiters[i].done(waiters[i].data);
}

static void start_fetch(struct issuer_keys *keys)
{
    if (!keys->fetching)
        keys->fetching =
            worker_run(event_get_base(keys->timer), fetch_blocking, on_fetched, keys, &keys->trouble) == 0;
}

static void on_refresh(UNUSED int fd, UNUSED short what, void *keys)
{
    start_fetch(keys);
}

static bool may_fetch(struct issuer_keys *keys)
{
    int64_t now = clock_elapsed_ms();
    if (keys->rested_ms > now + (FETCH_BURST - 1) * FETCH_INTERVAL_MS)
        return false;
    keys->rested_ms = (keys->rested_ms > now ? keys->rested_ms : now) + FETCH_INTERVAL_MS;
    return true;
}

bool issuer_keys_await(struct issuer_keys *keys, struct event_base *base, struct metrics *metrics,
                       void (*done)(void *), void *data)
{
    if (json_object_get(keys->settings, "keys") || keys->waiter_count == WAITERS_MOST)
        return false;
    if (!keys->timer) {
        keys->metrics = metrics;
        keys->timer = event_new(base, -1, EV_PERSIST, on_refresh, keys);
        event_add(keys->timer, &(struct timeval){.tv_sec = keys->refresh_s});
    }
    if (!keys->fetching && may_fetch(keys))
        start_fetch(keys);
    if (!keys->fetching)
        return false;
    keys->waiters = xreallocarray(keys->waiters, keys->waiter_count + 1, sizeof(*keys->waiters));
    keys->waiters[keys->waiter_count++] = (struct waiter){done, data};
    return true;
}

const struct jwk_set *issuer_keys_current(const struct issuer_keys *keys)
{
    bool stale =
        keys->timer && clock_elapsed_ms() - keys->confirmed_ms > STALE_REFRESHES * keys->refresh_s * MS_PER_S;
    return keys->set.document && !stale ? &keys->set : NULL;
}

uint64_t issuer_keys_version(const struct issuer_keys *keys)
{
    return keys->version;
}

const char *issuer_keys_trouble(const struct issuer_keys *keys)
{
    if (keys->waiter_count == WAITERS_MOST)
        return "too many requests wait for the issuer's keys";
    return keys->trouble.text[0] ? keys->trouble.text : NULL;
}

static int read_key_file(const char *path, struct jwk_set *set, struct error *error)
{
    AUTO_BUF struct buf text = BUF(DOCUMENT_MAX);
    if (read_file(AT_FDCWD, path, &text) < 0)
        return fail_errno(error, "service.issuers: cannot read the keys in %s", path);
    json_auto_t *document = json_parse_object(buf_text(&text), text.len);
    if (jwk_set_read(set, document, error) < 0 || set->count == 0)
        return fail(
            error,
            "service.issuers: %s has no usable key; it must be a JWK set of up to %d public keys, for "
            "RS256, PS256, ES256 or EdDSA",
            path, JWK_SET_MOST);
    return 0;
}

struct issuer_keys *issuer_keys_new(json_t *settings, json_t *network, struct error *error)
{
    struct issuer_keys *keys = xcalloc(1, sizeof(*keys));
    keys->settings = json_incref(settings);
    keys->network = json_incref(network);
    keys->refresh_s =
        json_object_get(settings, "refresh") ? json_number_at(settings, "refresh") : REFRESH_DEFAULT_S;
    if (json_text_at(settings, "keys") &&
        read_key_file(json_text_at(settings, "keys"), &keys->set, error) < 0)
        issuer_keys_free(TAKE(keys));
    return keys;
}

void issuer_keys_free(struct issuer_keys *keys)
{
    if (keys->timer)
        event_free(TAKE(keys->timer));
    keys->abandoned = true;
    if (keys->fetching)
        return;
    jwk_set_clear(&keys->set);
    jwk_set_clear(&keys->fetched);
    json_decref(keys->settings);
    json_decref(keys->network);
    free(keys);
}
