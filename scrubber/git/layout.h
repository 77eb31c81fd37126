/* Where a checkout's git folders are. */
#pragma once

#include "common/error.h"

/*
 * Gives the checkout's own git folder and the common one, both free of links; NULL if `root` has no .git. A
 * .git file can be planted, so one that names a folder outside `root` counts only if that folder names
 * `root` in turn, as those of linked worktrees and submodules do.
 */
int git_locate(const char *root, char **git_dir, char **common_dir, struct error *error);
/* The path, free of links, that a one-line file in `folder` holds after `prefix`. NULL if it holds none. */
char *git_read_pointer(const char *folder, const char *name, const char *prefix);
