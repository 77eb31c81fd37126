#include "broker/gateway/record.h"

#include "broker/gateway/channel.h"
#include "broker/gateway/meter.h"

/* Each event has a quota of its own, so that a flood of refusals cannot hide a connection. */
struct quota {
    const char *event;
    size_t max;
    json_t *seen;
    json_int_t dropped;
};

struct records {
    struct channel *channel;
    struct quota denials;
    struct quota egress;
    struct quota refused_requests;
    struct quota reads;
};

struct records *records_new(struct channel *channel)
{
    struct records *records = xcalloc(1, sizeof(*records));
    records->channel = channel;
    records->denials = (struct quota){.event = "deny", .max = RECORD_DENIALS_MAX, .seen = json_object()};
    records->egress = (struct quota){.event = "egress", .max = RECORD_EGRESS_MAX, .seen = json_object()};
    records->refused_requests =
        (struct quota){.event = "deny", .max = RECORD_REQUESTS_MAX, .seen = json_object()};
    records->reads = (struct quota){.event = "api", .max = RECORD_REQUESTS_MAX, .seen = json_object()};
    return records;
}

static void send_record(struct records *records, const char *event, json_t *fields)
{
    channel_send(records->channel, json_pack("{ss ss so}", "op", "record", "event", event, "fields", fields));
}

static void record_once(struct records *records, struct quota *quota, json_t *taken)
{
    json_auto_t *fields = taken;
    AUTO_FREE char *key = json_dumps(fields, JSON_COMPACT);
    if (json_object_get(quota->seen, key))
        return;
    if (json_object_size(quota->seen) == quota->max) {
        quota->dropped++;
        return;
    }
    json_object_set_new(quota->seen, key, json_true());
    send_record(records, quota->event, TAKE(fields));
}

void record_denial(struct records *records, json_t *fields)
{
    record_once(records, &records->denials, fields);
}

void record_refused_request(struct records *records, json_t *fields)
{
    record_once(records, &records->refused_requests, fields);
}

void record_read(struct records *records, json_t *fields)
{
    record_once(records, &records->reads, fields);
}

void record_egress(struct records *records, const struct endpoint *target, const char *rule)
{
    struct endpoint_text name = endpoint_format(target, 0);
    record_once(records, &records->egress,
                json_pack("{ss ss ss}", "target", name.text, "rule", rule, "decision", "allow"));
}

static void record_dropped(struct records *records, const struct quota *quota)
{
    if (quota->dropped > 0)
        send_record(records, quota->event,
                    json_pack("{ss sI ss}", "what", "unrecorded", "count", quota->dropped, "reason",
                              "the run named more targets than the log takes"));
}

void records_finish(struct records *records)
{
    json_auto_t *totals = meter_totals();
    JSON_EACH (total, totals)
        send_record(records, "egress", json_incref(total));
    record_dropped(records, &records->denials);
    record_dropped(records, &records->egress);
    record_dropped(records, &records->refused_requests);
    record_dropped(records, &records->reads);
}
