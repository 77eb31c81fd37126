/* Clocks, timestamps and durations. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MS_PER_S INT64_C(1000)

struct clock_text {
    char text[40];
};

/* Milliseconds on a clock that nobody can set, and that keeps counting while the machine sleeps. */
int64_t clock_elapsed_ms(void);
/* Milliseconds since the epoch. */
int64_t clock_wall_ms(void);
/* The second of those less the first. It changes when somebody sets the clock. */
int64_t clock_setting_ms(void);
/* By how much the clock has been set forward since it had that setting. A second or so counts as nothing. */
int64_t clock_step_s(int64_t setting_ms);

/* RFC 3339 in UTC, in whole seconds. */
struct clock_text clock_format(time_t when);
/* RFC 3339 with any offset. Fractions of a second are dropped. */
int clock_parse(const char *text, time_t *when);

/* "90s", "15m", "1h30m", "7d", or bare seconds; up to a year. */
int duration_parse(const char *text, int64_t *seconds);
struct clock_text duration_format(int64_t seconds);
