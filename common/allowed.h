/* The hosts that `stint allow` has added, for all of this user's runs. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define ALLOWED_RULE "stint allow"

/* A list of patterns. */
json_t *allowed_read(struct error *error);
int allowed_change(const char *pattern, bool present, struct error *error);

/* Opens the folder where each live broker has its control socket. */
int control_folder_open(struct error *error);
/* A path to a socket in that folder, short enough for a socket's address however deep the folder lies. */
char *control_socket_path(int folder, const char *name);
