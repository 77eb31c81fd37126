/*
 * Shims: scripts, named after agents, that start them wrapped. They are in the state folder, which no sandbox
 * can see or change, so inside an agent's name leads to the agent itself.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

char *shims_folder(void);
/* Takes every folder of shims out of this process's PATH. */
void shims_leave_path(void);
/* Whether a program, or the one that it links to, is a shim. */
bool is_shim(const char *path);

/* Makes a shim for each name. */
int shims_add(json_t *names, struct error *error);
/* Returns how many there were, or -1. */
int shims_remove_all(struct error *error);

/* The commands of all profiles that have `key`, such as "registry", and are on PATH: to profiles' names. */
json_t *installed_commands(const char *key, struct error *error);
/* The same for agents, whose profiles are those with keys. */
json_t *installed_agents(struct error *error);
