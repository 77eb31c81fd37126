/* Everything that a sandbox may ask of its broker. */
#pragma once

#include "broker/desk.h"

extern const struct desk_operation sandbox_operations[];

void git_credential_get(struct client *client, const struct desk_request *request);
void git_credential_erase(struct client *client, const struct desk_request *request);
