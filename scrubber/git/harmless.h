/* Which of git's settings a sandbox may see. */
#pragma once

#include "common/json.h"

/*
 * The entries that hold no secret and do not undo the sandbox's own set-up, with the logins taken out of
 * their URLs. Only known keys are kept: tools store tokens under keys of their own. This says nothing of
 * whether a key is safe for the host's git to take from a sandbox.
 */
json_t *git_config_cleaned(const json_t *config);
