/* Counts by key, which all start again from 0 with each period. Each replica keeps its own. */
#pragma once

#include "common/json.h"

/* A zeroed one is empty. A flood of keys ends a period early, which bounds its size. */
struct counts {
    json_t *by_key;
    int64_t since_ms;
};

int64_t counts_get(struct counts *counts, const char *key, int64_t period_ms);
/* Counts one more, and returns the new count. */
int64_t counts_add(struct counts *counts, const char *key, int64_t period_ms);
/* Until the period ends, rounded up. */
int64_t counts_left_s(const struct counts *counts, int64_t period_ms);
void counts_clear(struct counts *counts);
