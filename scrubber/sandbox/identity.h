/*
 * Who the sandbox is to the kernel. An ordinary user stays themselves. Root cannot: even with no capability,
 * uid 0 reads root's private files and writes /proc/sys. So root's sandbox sees itself as uid 0 but runs as
 * an unused uid, and the user's own folders reach it through mounts that map their ownership.
 */
#pragma once

#include "scrubber/plan/plan.h"

/* The uid and gid outside, for root's sandbox. */
uid_t identity_stand_in(void);
/* Writes the maps of a process that has a new user namespace: `uid` and `gid` inside are the sandbox's. */
int identity_map(const struct user *user, pid_t pid, uid_t uid, gid_t gid, struct error *error);
/* For root: a user namespace, for MOUNT_ATTR_IDMAP, through which this owner's files are the sandbox's. */
int identity_owner_map(const struct user *user, uid_t uid, gid_t gid, struct error *error);
/* In the sandbox, once its maps are written. */
int identity_assume(const struct user *user, struct error *error);
/* Gives up every capability for good. */
int identity_drop_privilege(struct error *error);
