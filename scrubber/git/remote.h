/* Which repository a checkout's remote stands for. */
#pragma once

#include "common/repo.h"
#include "scrubber/plan/workspace.h"

/* 1 and the repository; 0 if there is no such remote, or it is on no forge; -1 if the config is unreadable.
 */
int git_remote_repo(const struct workspace *workspace, const char *remote, struct repo *repo,
                    struct error *error);
