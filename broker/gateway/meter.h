/* Counts the bytes of each target's connections. The kernel does the counting, so tunnels and TLS are alike.
 */
#pragma once

#include "common/json.h"

/* Follows a connected socket until meter_close. */
void meter_open(int fd, const char *target);
/* Before any socket is closed. */
void meter_close(int fd);
/* A list with the fields of each target's last `egress` record. Open connections count as closed now. */
json_t *meter_totals(void);
