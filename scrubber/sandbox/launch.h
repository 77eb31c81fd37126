/* Starts a sandbox from a plan. */
#pragma once

#include "common/io.h"
#include "scrubber/plan/plan.h"
#include "scrubber/record/recorder.h"
#include "scrubber/sandbox/terminal.h"

struct sandbox {
    pid_t pid;       /* Of its init. */
    int control;     /* See common/init.h. */
    int keeper;      /* See scrubber/workspace/keeper/keeper.h. */
    int keepers_end; /* Until the keeper starts. */
    int lent;        /* The secrets that have entered, in memory. See common/redact.h. */
    struct recorder recorder;
    size_t dropped; /* Records that the keeper and the recorder had no room for; known at the end. */
    int listeners[IO_FDS_MAX]; /* One for each of the plan's. */
    size_t listener_count;
    struct terminal terminal;
};

/* Starts to build the sandbox. Its command waits for the keeper, which only sandbox_launch starts. */
int sandbox_begin(struct plan *plan, struct sandbox *sandbox, struct error *error);
/* Returns once the sandbox is built and its init is about to start the command. */
int sandbox_launch(struct plan *plan, struct sandbox *sandbox, struct error *error);
/* For a sandbox that was begun, even in vain, and is not to run. Nothing is left. */
void sandbox_abandon(struct plan *plan, struct sandbox *sandbox);
void sandbox_close_listeners(struct sandbox *sandbox);

/* The new process's part of sandbox_begin. It reports with `struct launch_report`, then becomes init. */
_Noreturn void sandbox_build(struct plan *plan, struct sandbox *sandbox, int control);

struct launch_report {
    int code; /* 0, or the errno of the step that failed. On success, the listeners and the terminal come with
                 it. */
    bool has_listener; /* The filter's, which comes last. */
    struct error error;
};

/* Adds the likely cause and its remedy to a failure to build a sandbox. */
void sandbox_diagnose(int code, struct error *error);
