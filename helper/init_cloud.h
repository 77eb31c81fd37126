/* What init does for a run that has a cloud loan. See common/init.h. `variables` are the command's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The listening socket of the clouds' endpoints. -1 with errno, which is 0 if the run has none. */
int cloud_listen(char **variables);
/* Starts the program that serves it. On failure, the waiting connection is closed. */
pid_t cloud_serve(int listener, char **variables);
/* Returns once the run's token files are there. False if one could not be had; the cause has been told. */
bool cloud_write_token_files(char **variables);
