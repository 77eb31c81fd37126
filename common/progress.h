/* What only a terminal gets: colour, and a sign of progress. */
#pragma once

#include "common/util.h"

/* Whether `fd` is a terminal that can show colour, to a user who has not set NO_COLOR. */
bool colour_wanted(int fd);

/* Without this call nothing is shown. A run's broker, which shares the command's terminal, never makes it. */
void progress_allow(void);
/*
 * If stderr is a terminal and progress_end has not come within a second, shows `what` there, with the time.
 * Within another wait it does nothing. Returns what progress_end takes.
 */
bool progress_begin(const char *what);
/* Takes the sign off the screen, if `*began`. */
void progress_end(const bool *began);
/* Until the end of the block, which must print only with say(). */
#define PROGRESS(what) CLEANUP(progress_end) UNUSED const bool progress_began = progress_begin(what)
