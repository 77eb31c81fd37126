#include "common/progress.h"

#include "common/error.h"
#include "common/io.h"
#include "common/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WHAT_MOST 56
/* Without wrapping, and with the cursor put back, so that nothing that was printed before is lost. */
#define IN_PLACE(text) "\0337\033[?7l" ERASE_SIGN text "\033[?7h\0338"

static bool allowed;
static atomic_flag busy = ATOMIC_FLAG_INIT;

/* The thread neither allocates nor takes a lock, so the process may fork meanwhile. */
static struct {
    pthread_t thread;
    sem_t ended;
    char what[WHAT_MOST + 1];
} sign;

static bool is_screen(int fd)
{
    return isatty(fd) && !text_equal(getenv("TERM"), "dumb");
}

bool colour_wanted(int fd)
{
    const char *refused = getenv("NO_COLOR");
    return !(refused && refused[0]) && is_screen(fd);
}

void progress_allow(void)
{
    allowed = true;
}

static void draw(const char *line)
{
    /* A job in the background leaves the screen alone. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground < 0 || foreground == getpgrp())
        (void)write_all(STDERR_FILENO, line, strlen(line));
}

static void *show(UNUSED void *data)
{
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    int64_t seconds = 0;
    for (next.tv_sec++; sem_clockwait(&sign.ended, CLOCK_MONOTONIC, &next) < 0; next.tv_sec++) {
        char line[WHAT_MOST + 64];
        (void)snprintf(line, sizeof(line), IN_PLACE("stint: %s (%" PRId64 " s)"), sign.what, ++seconds);
        say_over_line(true);
        draw(line);
    }
    if (seconds > 0)
        draw(ERASE_SIGN);
    say_over_line(false);
    return NULL;
}

bool progress_begin(const char *what)
{
    if (!allowed || !getenv("TERM") || !is_screen(STDERR_FILENO) || atomic_flag_test_and_set(&busy))
        return false;
    AUTO_FREE char *safe = text_printable(what, strlen(what));
    (void)snprintf(sign.what, sizeof(sign.what), "%s", safe);

    /* Signals stay with the caller, which may be waiting for them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool began = sem_init(&sign.ended, 0, 0) == 0 && pthread_create(&sign.thread, NULL, show, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!began)
        atomic_flag_clear(&busy);
    return began;
}

void progress_end(const bool *began)
{
    if (!*began)
        return;
    sem_post(&sign.ended);
    pthread_join(sign.thread, NULL);
    sem_destroy(&sign.ended);
    atomic_flag_clear(&busy);
}
