/* Starting another program with nothing inherited by accident. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct process_spec {
    const char *path;
    const char *const *argv;
    const char *const *env; /* NULL for the caller's. */
    const int *fds; /* fds[n] becomes descriptor n, or /dev/null if it is -1. All others are closed. */
    size_t fd_count;
};

/* Starts it in "/", in a session of its own, with default signal handling. -1 with errno. */
pid_t process_start(const struct process_spec *spec);
/* Returns the status as waitpid gives it, or -1. */
int process_wait(pid_t pid);
