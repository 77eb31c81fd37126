/* The kinds of destination. Each call takes an item of audit.forward. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* Records as lines with their newlines, in one request. */
int collector_send(const json_t *destination, const json_t *network, const struct buf *lines,
                   struct error *error);

/* Connects to syslog or the journal. */
int system_log_open(const json_t *destination, struct error *error);
/* One record, and its line without the newline. */
int system_log_send(const json_t *destination, int fd, const json_t *record, const char *line,
                    struct error *error);
