/*
 * What the writable folders held at launch. A file that git's index vouches for costs one stat; any other is
 * copied. The keeper does the first part before the command starts, and any rest in steps between its events.
 */
#pragma once

#include "scrubber/record/checkout.h"
#include "scrubber/record/snapshot.h"

struct baseline {
    struct keeper *keeper;
    struct checkouts checkouts;
    json_t *reflog;
    struct snapshot *files; /* Sorted by path, once finished. */
    size_t count, capacity;
    size_t budget; /* Bytes that may still be copied. */
    bool complete;
    bool overflowed;

    size_t next_folder; /* In the survey's list. */
    const char *folder;
    struct checkout *checkout;
    DIR *listing;
};

void baseline_start(struct baseline *baseline, struct keeper *keeper);
void baseline_step(struct baseline *baseline);
void baseline_finish(struct baseline *baseline);
struct snapshot *baseline_find(const struct baseline *baseline, const char *path);
