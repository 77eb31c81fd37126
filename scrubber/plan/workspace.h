/* The checkout that a run is for, and what is remembered of it, outside, from run to run. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define WORKSPACE_RECORD_VERSION 1

struct workspace {
    char *cwd;
    char *root; /* The top of the checkout; or cwd, if that is in none. Neither holds a link. */
    /* NULL if it is no repository. They differ from ROOT/.git for a linked worktree or a submodule. */
    char *git_dir, *common_dir;
    /* Some sandbox could write here before, so what is found here may have been planted. */
    bool written;
    char *state; /* Its folder, relative to the state folder. */
    json_t *record;
    json_t *stored; /* The record as it was read. */
};

int workspace_find(struct workspace *workspace, const char *home, struct error *error);
/* Stores the keys of the record that have changed. A concurrent run's changes to other keys are kept. */
int workspace_save(struct workspace *workspace, struct error *error);
void workspace_clear(struct workspace *workspace);
