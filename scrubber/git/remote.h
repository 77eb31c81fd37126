/* Which repository a checkout's remote stands for. */
#pragma once

#include "common/repo.h"
#include "scrubber/plan/workspace.h"

/* The user's config, followed by the checkout's own, whose entries are marked "local". */
json_t *git_workspace_config(const struct workspace *workspace, struct error *error);
/* False if there is no such remote, or it is on no forge. */
bool git_remote_repo(json_t *config, const char *remote, struct repo *repo);
