/* Profiles: data files that say what one agent, or one package registry, needs. docs/agents.md has the keys.
 */
#pragma once

#include "scrubber/plan/plan.h"

/* Where profiles are looked for, in order: the user's, the site's, and those that came with stint. */
json_t *profile_folders(void);

/*
 * The profiles named in `names`, the one whose `commands` has `command` (which may be NULL), and all that
 * they include. Each is its file's content, with "name", "file" and "by_user".
 */
json_t *profiles_select(json_t *names, const char *command, struct error *error);
json_t *profiles_all(struct error *error);

/* The host's path for a profile's path in the home, heeding the variable that moves its folder. */
char *profile_host_path(const json_t *profile, const char *in_home);
