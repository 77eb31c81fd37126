/*
 * A list with a ceiling, which counts what it has no room for. Every list of a report is one, so its memory
 * does not grow with the run, and a flood of one kind of record cannot push out another kind.
 */
#pragma once

#include "common/json.h"

struct shelf {
    json_t *items;
    json_t *by_key;
    int64_t total;    /* Of records, repeats included. */
    int64_t left_out; /* Records that no item stands for. */
    size_t max;
    size_t bytes;
};

void shelf_init(struct shelf *shelf, size_t max);
void shelf_clear(struct shelf *shelf);

/*
 * Counts a record that takes `bytes` in the log. Returns its item: the earlier one with that key, whose
 * "times" grows; or a new one, which is a copy without the log's stamps; or NULL. A NULL key matches nothing.
 */
json_t *shelf_put(struct shelf *shelf, const char *key, json_t *record, size_t bytes);
/* {"total", "left_out", "items"} */
json_t *shelf_json(const struct shelf *shelf);
