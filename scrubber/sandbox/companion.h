/* A fork of stint that works beside a sandbox, in a session of its own, so that Ctrl-Z does not stop it. */
#pragma once

#include <stddef.h>

#define COMPANION_FD 3
#define COMPANION_SELF (-2)

/*
 * Returns a SOCK_SEQPACKET socket to the new process, or -1 with errno. In that process it returns
 * COMPANION_SELF, with stderr, its end of the socket as COMPANION_FD, `fds` right after that, and no others.
 */
int companion_start(const char *name, const int *fds, size_t count);
