/*
 * The recorder: a process beside each sandbox that logs its programs and writes its transcript. It is not the
 * launcher, which may be stopped or wait for a terminal, nor the keeper, which may be busy for seconds.
 */
#pragma once

#include "scrubber/plan/plan.h"
#include "scrubber/sandbox/terminal.h"

struct recorder {
    int socket; /* Becomes readable only if it dies, or after recorder_stop. */
    /* Never read here. While this copy is open, a dead recorder's place cannot be taken from inside. */
    int listener;
};

#define RECORDER_NONE ((struct recorder){.socket = -1, .listener = -1})

/* If a transcript is wanted, has the terminal send its copies there. */
int recorder_start(struct recorder *recorder, const struct plan *plan, int lent, struct terminal *terminal,
                   struct error *error);
/* Takes over the filter's listener. Given -1, it logs that programs go unrecorded. */
void recorder_listen(struct recorder *recorder, const struct plan *plan, int listener);
/* Once the sandbox is dead and its terminal drained. */
void recorder_stop(const struct recorder *recorder);
/* Waits for its last records, and adds to `dropped`. -1 if it had died, which has been said. */
int recorder_await(struct recorder *recorder, const struct plan *plan, size_t *dropped);

/* A line for `stint explain`. */
char *recorder_describe(const struct plan *plan);
