/* Who is at the other end of a Unix socket. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Fails if the peer, whose process is `pid`, is in a sandbox of stint's, or if that cannot be ruled out. */
int peer_check_unwrapped(int socket, pid_t pid, struct error *error);
/* Whether it is known to be in this process's pid namespace, or above it. */
bool peer_is_outside(pid_t pid);
