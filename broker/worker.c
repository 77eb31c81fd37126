#include "broker/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct worker {
    pthread_t thread;
    int finished;
    struct event *event;
    void (*work)(void *);
    void (*done)(void *);
    void *data;
};

static size_t running;

static void worker_free(struct worker *worker)
{
    if (worker->event)
        event_free(worker->event);
    close_fd(&worker->finished);
    free(worker);
}

static void *run_thread(void *data)
{
    struct worker *worker = data;
    worker->work(worker->data);
    (void)eventfd_write(worker->finished, 1);
    return NULL;
}

static void on_finished(UNUSED int fd, UNUSED short what, void *data)
{
    struct worker *worker = data;
    pthread_join(worker->thread, NULL);
    running--;
    worker->done(worker->data);
    worker_free(worker);
}

int worker_run(struct event_base *base, void (*work)(void *), void (*done)(void *), void *data,
               struct error *error)
{
    struct worker *worker = xcalloc(1, sizeof(*worker));
    *worker = (struct worker){.finished = eventfd(0, EFD_CLOEXEC), .work = work, .done = done, .data = data};
    worker->event =
        worker->finished < 0 ? NULL : event_new(base, worker->finished, EV_READ, on_finished, worker);
    if (!worker->event || event_add(worker->event, NULL) < 0 ||
        pthread_create(&worker->thread, NULL, run_thread, worker) != 0) {
        worker_free(worker);
        return fail(error, "the broker cannot start a thread; raise the limits on processes and open files");
    }
    running++;
    return 0;
}

bool workers_busy(void)
{
    return running > 0;
}
