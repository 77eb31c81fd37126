#include "broker/service/metrics.h"

#include <inttypes.h>

#define DURATION "stint_http_request_duration_seconds"

static const struct {
    const char *name;
    const char *help;
} counters[COUNTERS] = {
    [COUNT_ACCEPTED] = {"stint_connections_total", "Connections accepted."},
    [COUNT_EVICTED] = {"stint_connections_evicted_total", "Connections closed for lack of room."},
    [COUNT_TURNED_AWAY] = {"stint_connections_limited_total",
                           "Connections closed unread, by service.limits.handshakes."},
    [COUNT_TIMED_OUT] = {"stint_connections_slow_total",
                         "Connections closed for a request that came too slowly."},
    [COUNT_KEY_FETCHES] = {"stint_issuer_key_fetches_total", "Fetches of an issuer's keys that succeeded."},
    [COUNT_KEY_FETCHES_FAILED] = {"stint_issuer_key_fetch_failures_total",
                                  "Fetches of an issuer's keys that failed."},
    [COUNT_RELOADS] = {"stint_reloads_total", "Reloads that took effect."},
    [COUNT_RELOADS_FAILED] = {"stint_reload_failures_total", "Reloads that left the old settings in force."},
};

static const int64_t bounds_ms[METRICS_BUCKETS] = {2, 5, 10, 25, 100, 250, 500, 1000, 2500, 10000};

void metrics_count(struct metrics *metrics, enum counter counter)
{
    metrics->counters[counter]++;
}

void metrics_note_reply(struct metrics *metrics, const char *route, unsigned status, int64_t took_ms)
{
    size_t bucket = 0;
    while (bucket < METRICS_BUCKETS && took_ms > bounds_ms[bucket])
        bucket++;
    metrics->within[bucket]++;
    metrics->total_ms += (uint64_t)took_ms;

    for (size_t i = 0; i < METRICS_REPLIES_MOST; i++) {
        if (metrics->replies[i].route &&
            (metrics->replies[i].route != route || metrics->replies[i].status != status))
            continue;
        metrics->replies[i].route = route;
        metrics->replies[i].status = status;
        metrics->replies[i].count++;
        return;
    }
}

void metrics_describe(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_add_figure(struct buf *out, const char *name, const char *type, const char *help, uint64_t value)
{
    metrics_describe(out, name, type, help);
    buf_printf(out, "%s %" PRIu64 "\n", name, value);
}

static void add_durations(const struct metrics *metrics, struct buf *out)
{
    metrics_describe(out, DURATION, "histogram", "From a whole request to its reply.");
    uint64_t count = 0;
    for (size_t i = 0; i < METRICS_BUCKETS; i++) {
        count += metrics->within[i];
        buf_printf(out, DURATION "_bucket{le=\"%g\"} %" PRIu64 "\n", (double)bounds_ms[i] / 1000, count);
    }
    count += metrics->within[METRICS_BUCKETS];
    buf_printf(out, DURATION "_bucket{le=\"+Inf\"} %" PRIu64 "\n", count);
    buf_printf(out, DURATION "_sum %.3f\n" DURATION "_count %" PRIu64 "\n", (double)metrics->total_ms / 1000,
               count);
}

void metrics_write(const struct metrics *metrics, struct buf *out)
{
    metrics_describe(out, "stint_http_requests_total", "counter", "Replies, by route and status.");
    for (size_t i = 0; i < METRICS_REPLIES_MOST && metrics->replies[i].route; i++)
        buf_printf(out, "stint_http_requests_total{route=\"%s\",code=\"%u\"} %" PRIu64 "\n",
                   metrics->replies[i].route, metrics->replies[i].status, metrics->replies[i].count);
    add_durations(metrics, out);
    for (size_t i = 0; i < COUNTERS; i++)
        metrics_add_figure(out, counters[i].name, "counter", counters[i].help, metrics->counters[i]);
    metrics_add_figure(out, "stint_connections_open", "gauge", "Connections open now.", metrics->connections);
    if (metrics->certificate_expires_at)
        metrics_add_figure(out, "stint_certificate_expiry_timestamp_seconds", "gauge",
                           "When the service's own certificate expires.",
                           (uint64_t)metrics->certificate_expires_at);
}
