/* What `stint` hands to a command of stint-broker: one JSON object, in a file in memory. */
#pragma once

#include "common/json.h"

/* NULL if there is none, as when a person has started the command. That is then said, naming `starter`. */
json_t *input_read(int fd, const char *starter);
