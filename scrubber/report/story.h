/* One run's story: its records, sorted onto shelves in one pass over the log. */
#pragma once

#include "common/error.h"
#include "scrubber/report/hints.h"
#include "scrubber/report/shelf.h"

#include <time.h>

#define STORY_VERSION 1
#define STORY_SLOTS 128

/* In the order in which they are told. */
enum part {
    PART_CHAIN,
    PART_UNREVOKED,
    PART_REFUSED,
    PART_REFUSED_HOSTS,
    PART_SECRETS,
    PART_SEARCHES,
    PART_ENVIRONMENT,
    PART_AGENTS,
    PART_APPROVALS,
    PART_FLAGGED,
    PART_KEEPER,
    PART_INTERVENTIONS,
    PART_GAPS,
    PART_CREDENTIALS, /* This and those after it need no attention. */
    PART_WRITES,
    PART_FILES,
    PART_CONNECTIONS,
    PART_REQUESTS,
    PART_COMMANDS,
    PART_NOTES,
    PART_OTHER,
    PART_COUNT,
};

/* The rows of the timeline. */
enum lane {
    LANE_NONE,
    LANE_REFUSALS,
    LANE_HINTS,
    LANE_APPROVALS,
    LANE_CREDENTIALS,
    LANE_WRITES,
    LANE_CONNECTIONS,
    LANE_COMMANDS,
    LANE_COUNT,
};

struct part_kind {
    const char *name; /* In JSON, and as an anchor in the page. */
    const char *title;
    size_t max;
    enum lane lane;
    bool alarming;
};

extern const struct part_kind part_kinds[PART_COUNT];

struct story {
    char *run;
    json_t *start, *end, *changes, *transcript; /* Those records, or NULL. */
    bool live;
    time_t first, last;
    int64_t records, last_seq;
    struct shelf parts[PART_COUNT];

    /* Totals, which cover what the shelves left out too. */
    int64_t revoked, lines_added, lines_removed, bytes_sent, bytes_received;
    json_t *programs; /* How often each was started. */
    /* Records in each slot of time. Slots double in length whenever the run outgrows them. */
    int64_t activity[LANE_COUNT][STORY_SLOTS];
    int64_t slot_seconds;

    char *integrity; /* What the check of the chain showed. */
    char *folder;    /* The run's, beside the log. */
    struct buf diff; /* Empty unless it is the one on record. */

    /* Only while the log is read. */
    struct hints hints;
    json_t *unrevoked; /* `issue` records, by their token's hash. */
    json_t *meanwhile; /* `allow` records since the run's last own one. */
};

/* The story of the run whose id starts with `prefix`, or of the latest if that is NULL. */
int story_read(struct story *story, const char *log, const char *prefix, struct error *error);
/* It accepts a story that is all zeros. */
void story_clear(struct story *story);
