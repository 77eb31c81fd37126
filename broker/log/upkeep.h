/* What a log needs from time to time: a checkpoint, rotation, retention and forwarding. These calls block. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* `settings` is the policy's `audit` section. Signs what is unsigned, then rotates and removes what is due.
 */
int log_upkeep(const json_t *settings, struct error *error);
/* One round for a process that lasts: log_upkeep if it is due, then forwarding. `network` is for http_send.
 */
int log_attend(const json_t *settings, const json_t *network, struct error *error);
