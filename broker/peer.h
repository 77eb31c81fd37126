/* Who is at the other end of a Unix socket. */
#pragma once

#include "common/error.h"

#include <sys/types.h>

/* Fails if the peer, whose process is `pid`, is in a sandbox of stint's, or if that cannot be ruled out. */
int peer_check_unwrapped(int socket, pid_t pid, struct error *error);
