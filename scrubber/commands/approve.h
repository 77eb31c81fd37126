/* What the two ways of `stint approve` share. `folder` is the runtime folder. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* {requests, cut_off}: what waits in all live runs, the oldest first, and the ids of the runs that are cut
 * off. */
json_t *approve_collect(int folder, struct error *error);
void approve_print(const json_t *request);
/* `answer` is as approve.command would print it. */
int approve_answer(int folder, const json_t *request, const char *answer, struct error *error);
void approve_say_cut_off(const char *run);

/* Puts each request to the person at the terminal, until the input ends. */
int approve_attend(int folder, struct error *error);
