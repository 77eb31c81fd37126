/* A fork of stint that works beside a sandbox, in a session of its own, so that Ctrl-Z does not stop it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define COMPANION_FD 3

/* Returns as fork does. The new process has stderr, `fds` from COMPANION_FD on, and no other descriptor. */
pid_t companion_start(const char *name, const int *fds, size_t count);
