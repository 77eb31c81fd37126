/* Carries out a plan's mounts. No step follows a link: much of the tree has been writable to some sandbox. */
#pragma once

#include "scrubber/plan/plan.h"

/* Takes hold of the host's paths: root before its sandbox exists, an ordinary user in the new namespaces. */
int tree_gather(struct plan *plan, struct error *error);
/* Builds as much of the tree as holds the keeper's mirrors. Returns its root. */
int tree_begin(struct plan *plan, struct error *error);
/* Builds the rest, makes it the root, and lets go of the host's. */
int tree_enter(int root, struct plan *plan, struct error *error);
/* In the finished tree. -1 with errno. */
int tree_make_read_only(const char *path);
/* The same: covers what is at the target with a MOUNT_FILE, or an empty, read-only MOUNT_TMPFS. */
int tree_add_late(struct mount *mount);
