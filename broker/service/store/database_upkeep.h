/* For the log in the database, what broker/log/upkeep.h is for one in files. */
#pragma once

#include "broker/service/store/pq.h"
#include "broker/service/store/setup.h"

/*
 * One round, on a connection that it keeps in `pq`. One replica at a time does it, and the others return at
 * once. With `now`, it signs without waiting for audit.checkpoint_every. It blocks.
 */
int database_attend(struct pq *pq, const struct store_setup *setup, const char *run, bool now,
                    struct error *error);
