/* Makes a question of what the gateway says that it saw. See `ask` in common/channel.h. */
#pragma once

#include "common/redact.h"

/* NULL unless the policy has that asked. */
json_t *gateway_question(const json_t *brief, struct redactor *redactor, const json_t *message);
