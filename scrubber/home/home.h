/*
 * The sandbox's home. Each workspace and set of repositories has one that lasts, in the state folder. Earlier
 * sandboxes wrote it, so it is hostile: nothing here follows a link in it, or takes a setting from it.
 */
#pragma once

#include "scrubber/plan/plan.h"

/* The state folder, with links resolved, joined with `below`. */
char *state_path(const char *below);

/* Makes what the plan's mounts need in the state folder. */
int home_commit(struct plan *plan, struct error *error);
/* After the run: keeps each agent's login, if it signed in. */
void home_collect_logins(const struct plan *plan);

/* Reads one of the user's own settings files. False if it is absent, or a sandbox could have written it. */
bool home_read_host_file(const struct plan *plan, const char *path, struct buf *content);
/* Puts a file, private to the run, at `in_home`. Returns its real path inside; not to be freed. */
const char *home_add_setting(struct plan *plan, const char *in_home, const char *text);
/* Shows a program, or a folder of them, and what it needs to run. */
void home_show_program(struct plan *plan, const char *path);
void home_show_folder(struct plan *plan, const char *path, const char *why);

/* Whether the policy gives the command this variable, or a stand-in for it. */
bool plan_provides(const struct plan *plan, const char *variable);
/* Copies instructions or skills in, less any secrets. */
void home_carry(struct plan *plan, const char *host_path, const char *in_home);
/* Carries in one entry of a profile's `settings`. */
void home_carry_settings(struct plan *plan, const json_t *profile, const json_t *entry);
/* Adds the hosts of the http(s) URLs in a text to plan->home.registries[kind]. */
void home_note_registries(struct plan *plan, const char *kind, const char *text);
