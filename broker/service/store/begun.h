/*
 * Mints that have begun, as rows of TABLE_BEGUN: {about, run, due}. A row is committed before the issuer is
 * asked, and goes when the outcome is. Its replica keeps putting `due` off, so one that comes due stands for
 * a token that may have been made and that nobody holds.
 */
#pragma once

#include "broker/service/store/errand.h"

/* All three are for a step. */
void begun_add(struct errand *errand);
void begun_remove(struct errand *errand);
/* Renews this replica's rows, and turns abandoned ones into `lost` records. */
void begun_tend(struct store *store);
