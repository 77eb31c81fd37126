/*
 * The runtime folder's word on live runs. A run's broker starts only on first use, so the launcher itself
 * keeps RUN.json there, and locked. RUN.revoked beside it tells a broker that starts later that it must lend
 * nothing.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* Opens the folder where each live broker has its control socket. */
int control_folder_open(struct error *error);
/* A path to a socket in that folder, short enough for a socket's address however deep the folder lies. */
char *control_socket_path(int folder, const char *name);

struct live_run {
    int folder, file;
    char *name;
};

/* `facts`, which this takes over, has the id as "run". `run` needs live_run_end even after a failure. */
int live_run_begin(struct live_run *run, json_t *facts, struct error *error);
void live_run_end(struct live_run *run);

/* The facts of each live run, the oldest first, with "revoked". It clears up after those that were killed. */
json_t *live_runs_list(int folder);
int live_run_revoke(int folder, const char *run, struct error *error);
bool live_run_is_revoked(int folder, const char *run);
