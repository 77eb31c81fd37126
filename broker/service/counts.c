#include "broker/service/counts.h"

#include "common/clock.h"

#define KEYS_MOST 16384

static void renew_if_due(struct counts *counts, int64_t period_ms)
{
    int64_t now = clock_elapsed_ms();
    if (!counts->by_key || now - counts->since_ms >= period_ms ||
        json_object_size(counts->by_key) >= KEYS_MOST) {
        counts_clear(counts);
        *counts = (struct counts){json_object(), now};
    }
}

int64_t counts_get(struct counts *counts, const char *key, int64_t period_ms)
{
    renew_if_due(counts, period_ms);
    return json_number_at(counts->by_key, key);
}

int64_t counts_add(struct counts *counts, const char *key, int64_t period_ms)
{
    renew_if_due(counts, period_ms);
    return json_number_add(counts->by_key, key, 1);
}

int64_t counts_left_s(const struct counts *counts, int64_t period_ms)
{
    return (counts->since_ms + period_ms - clock_elapsed_ms() + MS_PER_S - 1) / MS_PER_S;
}

void counts_clear(struct counts *counts)
{
    json_decref(TAKE(counts->by_key));
}
