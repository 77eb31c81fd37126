/* The commands of `stint`. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include "common/error.h"

int command_run(char **argv);
int command_log(char **argv);
int command_pin(char **argv);
int command_oidc(char **argv);

/* `stint log verify`. Prints its findings, and returns how many there were, or -1. */
long log_verify(const char *path, struct error *error);

/* The exit status for a result of 0 or -1. Says the error, and makes sure that the output was written. */
int command_finish(int result, const struct error *error);
