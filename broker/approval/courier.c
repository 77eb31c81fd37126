#include "broker/approval/courier.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OUTPUT_MAX (4 * KIB)
#define GRACE_S 2

struct courier {
    LIST_ENTRY(courier) link;
    pid_t pid;
    int pidfd;
    int output;
    struct event *ended;
    courier_done *done; /* NULL once recalled. */
    void *data;
};

static LIST_HEAD(, courier) couriers;

/* Ends the program with all that it started, and returns its wait status. */
static int finish(struct courier *courier)
{
    (void)kill(-courier->pid, SIGKILL);
    int status = process_wait(courier->pid);
    LIST_REMOVE(courier, link);
    if (courier->ended)
        event_free(courier->ended);
    close_fd(&courier->pidfd);
    close_fd(&courier->output);
    free(courier);
    return status;
}

static void on_ended(UNUSED int fd, UNUSED short what, void *context)
{
    struct courier *courier = context;
    courier_done *done = courier->done;
    void *data = courier->data;
    AUTO_BUF struct buf output = BUF(OUTPUT_MAX);
    (void)read_all(courier->output, &output);
    int status = finish(courier);
    if (done)
        done(data, status == 0 && !output.full ? buf_text(&output) : NULL);
}

static pid_t start_program(const json_t *words, const json_t *request, int *output)
{
    AUTO_FREE const char **argv = json_list_texts(words);
    AUTO_CLOSE int input = json_memory_file("request", request, MIB);
    int ends[2];
    if (!argv[0] || input < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *output = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    /* No stderr: ours may be the sandbox's too, and it must not learn what a bot says of a request. */
    return set_nonblocking(*output) < 0
               ? -1
               : process_start(&(struct process_spec){argv[0], argv, NULL, (int[]){input, theirs, -1}, 3});
}

struct courier *courier_start(struct event_base *base, const json_t *words, const json_t *request,
                              courier_done *done, void *data, struct error *error)
{
    AUTO_CLOSE int output = -1;
    pid_t pid = start_program(words, request, &output);
    if (pid < 0) {
        error_set_errno(error, "cannot be started");
        return NULL;
    }
    struct courier *courier = xcalloc(1, sizeof(*courier));
    *courier = (struct courier){.pid = pid,
                                .pidfd = (int)syscall(SYS_pidfd_open, pid, 0),
                                .output = take_fd(&output),
                                .done = done,
                                .data = data};
    LIST_INSERT_HEAD(&couriers, courier, link);
    courier->ended = courier->pidfd < 0 ? NULL : event_new(base, courier->pidfd, EV_READ, on_ended, courier);
    if (courier->ended && event_add(courier->ended, NULL) == 0)
        return courier;
    error_set_errno(error, "cannot be waited for");
    (void)finish(courier);
    return NULL;
}

void courier_recall(struct courier **courier)
{
    struct courier *recalled = TAKE(*courier);
    if (!recalled)
        return;
    recalled->done = NULL;
    (void)kill(-recalled->pid, SIGTERM);
    (void)event_add(recalled->ended, &(struct timeval){.tv_sec = GRACE_S});
}

void couriers_end(void)
{
    int64_t deadline = clock_elapsed_ms() + GRACE_S * MS_PER_S;
    for (struct courier *courier = LIST_FIRST(&couriers), *next = NULL; courier; courier = next) {
        next = LIST_NEXT(courier, link);
        int64_t left = deadline - clock_elapsed_ms();
        (void)poll(&(struct pollfd){.fd = courier->pidfd, .events = POLLIN}, 1, left > 0 ? (int)left : 0);
        (void)finish(courier);
    }
}
