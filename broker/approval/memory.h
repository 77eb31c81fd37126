/* What spares a person: the answers that last, and the count that cuts a flood off. Times are
 * clock_elapsed_ms. */
#pragma once

#include "common/json.h"

#define FLOOD_REQUESTS 10
#define FLOOD_MINUTES 10

/* A zeroed one is empty. */
struct memory {
    json_t *answers;
    int64_t refused_ms[FLOOD_REQUESTS]; /* When the latest requests ended without a yes; 0 for none. */
    size_t next;
    int64_t cut_until_ms;
};

/* Keeps a value, which this takes over, until a time; or for good, if that is 0. */
void memory_keep(struct memory *memory, const char *key, json_t *value, int64_t until_ms);
/* A new reference to the value, or NULL. */
json_t *memory_recall(const struct memory *memory, const char *key, int64_t now_ms);
void memory_drop(struct memory *memory, const char *key);

void memory_note_refusal(struct memory *memory, int64_t now_ms);
/* Whether one more request, beside those that wait, is too many. If so, the cut-off begins. */
bool memory_trips(struct memory *memory, size_t waiting, int64_t now_ms);
bool memory_is_cut_off(const struct memory *memory, int64_t now_ms);

/* Returns how many answers it held. */
size_t memory_clear(struct memory *memory);
