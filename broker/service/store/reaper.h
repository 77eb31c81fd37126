/*
 * Revokes leases. Any replica may revoke any lease: it claims one by putting its end off, as a failure does,
 * so that the others take over if it dies. While the backend is away, each revokes what is due without a
 * claim, and records that later.
 */
#pragma once

#include "broker/service/store/parts.h"

struct reaper *reaper_new(struct store *store);
void reaper_free(struct reaper *reaper);

/* The two halves of a step: claims the leases that are due, and starts on them. */
void reaper_decide(struct reaper *reaper);
void reaper_done(struct reaper *reaper, const char *failure);
/* Revokes a lease that could not be stored. */
void reaper_take_orphan(struct reaper *reaper, json_t *row);
