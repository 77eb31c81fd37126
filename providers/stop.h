/* Tells the threads that wait on an issuer that their run is over. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The longest that a wait goes without looking. */
#define STOP_POLL_MS 50

void stop_request(void);
bool stop_requested(void);
/* Sleeps. False, and early, once a stop is requested. */
bool pause_unless_stopped(int64_t ms);
/* Sleeps to the end, as between tries to revoke. */
void pause_regardless(int64_t ms);
