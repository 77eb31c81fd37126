/* Adds a rule to a live run. */
#pragma once

#include "broker/gateway/gateway.h"

/* Serves the broker's "allow", and replies when the rule is in force for clients of every kind. */
void allow_serve(struct gateway *gateway, const json_t *request);
