/* What /metrics reports of the server. No label holds anything that a caller chose. A zeroed one is empty. */
#pragma once

#include "common/buf.h"

#include <time.h>

#define METRICS_BUCKETS 10
#define METRICS_REPLIES_MOST 256

enum counter {
    COUNT_ACCEPTED,
    COUNT_EVICTED,
    COUNT_TURNED_AWAY,
    COUNT_TIMED_OUT,
    COUNT_KEY_FETCHES,
    COUNT_KEY_FETCHES_FAILED,
    COUNT_RELOADS,
    COUNT_RELOADS_FAILED,
    COUNTERS,
};

struct metrics {
    uint64_t counters[COUNTERS];
    struct {
        const char *route;
        unsigned status;
        uint64_t count;
    } replies[METRICS_REPLIES_MOST];
    uint64_t within[METRICS_BUCKETS + 1];
    uint64_t total_ms;
    size_t connections;
    time_t certificate_expires_at; /* 0 without TLS. */
};

void metrics_count(struct metrics *metrics, enum counter counter);
/* `route` must last for ever, and is compared by its address. */
void metrics_note_reply(struct metrics *metrics, const char *route, unsigned status, int64_t took_ms);
/* These append Prometheus's text format. The first is the head of a family, whose samples must follow. */
void metrics_describe(struct buf *out, const char *name, const char *type, const char *help);
void metrics_add_figure(struct buf *out, const char *name, const char *type, const char *help,
                        uint64_t value);
void metrics_write(const struct metrics *metrics, struct buf *out);
