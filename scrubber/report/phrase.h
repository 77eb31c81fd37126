/* Puts records into words, once for the screen, the page and the JSON. Results are the caller's to free. */
#pragma once

#include "common/clock.h"
#include "common/json.h"

/* What happened, in one line. */
char *phrase_summary(json_t *record);
/* Gives an item its "summary", a few words as its "tag", and the longer reason as its "detail". */
void phrase_item(json_t *item);

/* A list's strings, or a map's "KEY:VALUE" pairs, with commas between. */
char *phrase_list(json_t *values);
char *phrase_traffic(int64_t sent, int64_t received);
/* A record's time at `key` as seconds since the epoch; 0 if it has none. */
time_t phrase_time(const json_t *record, const char *key);
/* When an item's event happened; 0 if that is not known. */
time_t phrase_moment(const json_t *item);
/* HH:MM:SS, in UTC. */
struct clock_text phrase_time_of_day(time_t when);
