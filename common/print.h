/* A command's results. */
#pragma once

#include "common/json.h"

/* One line on stdout. Control characters in it are shown as escapes. */
void command_print(const char *format, ...) PRINTF(1, 2);
void command_print_json(const json_t *value);
