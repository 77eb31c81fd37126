/* Prints the service's answers to an operator. Each function takes the reply to the action of its name. */
#pragma once

#include "common/json.h"

void show_status(json_t *reply);
void show_leases(json_t *reply);
void show_blocks(json_t *reply);
void show_approvals(json_t *reply);
/* For revoke and block. */
void show_ended(json_t *reply);
