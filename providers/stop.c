#include "providers/stop.h"

#include "common/clock.h"

#include <poll.h>
#include <stdatomic.h>

static atomic_bool stopping;

void stop_request(void)
{
    stopping = true;
}

bool stop_requested(void)
{
    return stopping;
}

bool pause_unless_stopped(int64_t ms)
{
    for (int64_t end = clock_elapsed_ms() + ms; !stopping && ms > 0; ms = end - clock_elapsed_ms())
        (void)poll(NULL, 0, ms < STOP_POLL_MS ? (int)ms : STOP_POLL_MS);
    return !stopping;
}

void pause_regardless(int64_t ms)
{
    (void)nanosleep(&(struct timespec){.tv_sec = ms / MS_PER_S, .tv_nsec = ms % MS_PER_S * 1000000L}, NULL);
}
