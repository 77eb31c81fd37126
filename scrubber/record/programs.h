/* Answers the filter's listener: each call that would start a program waits here for its `exec` record. */
#pragma once

#include "scrubber/record/journal.h"

struct programs {
    struct journal *journal;
    int listener;
    bool required;
    bool as_root;
    bool init_started;
    size_t room;         /* Bytes of the log. */
    size_t room_for_new; /* Once that is used up: for programs that are not in `seen`. */
    json_t *seen;
    size_t unrecorded;
    struct error cause; /* Of the first of those. */
};

struct programs programs_of(const struct plan *plan, struct journal *journal);
void programs_listen(struct programs *programs, int listener);
/* Takes one call from a listener that is readable. */
void programs_serve(struct programs *programs);
void programs_finish(struct programs *programs);
