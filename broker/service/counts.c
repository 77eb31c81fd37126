#include "broker/service/counts.h"

#include "common/clock.h"

#define KEYS_MOST 16384

int64_t counts_get(struct counts *counts, const char *key, int64_t period_ms)
{
    int64_t now = clock_elapsed_ms();
    if (!counts->by_key || now - counts->since_ms >= period_ms ||
        json_object_size(counts->by_key) >= KEYS_MOST) {
        counts_clear(counts);
        *counts = (struct counts){json_object(), now};
    }
    return json_number_at(counts->by_key, key);
}

int64_t counts_add(struct counts *counts, const char *key, int64_t period_ms)
{
    int64_t count = counts_get(counts, key, period_ms) + 1;
    json_object_set_new(counts->by_key, key, json_integer(count));
    return count;
}

int64_t counts_left_s(const struct counts *counts, int64_t period_ms)
{
    return (counts->since_ms + period_ms - clock_elapsed_ms() + MS_PER_S - 1) / MS_PER_S;
}

void counts_clear(struct counts *counts)
{
    json_decref(TAKE(counts->by_key));
}
