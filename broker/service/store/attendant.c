#include "broker/service/store/attendant.h"

#include "broker/log/forward.h"
#include "broker/log/upkeep.h"
#include "broker/service/store/database_upkeep.h"
#include "broker/worker.h"
#include "common/clock.h"

#define PAUSE_MS (2 * MS_PER_S)

static void start(struct attendant *attendant, struct store_setup *setup);

static void attend_blocking(void *data)
{
    struct attendant *attendant = data;
    const struct store_setup *setup = attendant->setup;
    const json_t *settings = json_object_get(setup->policy, "audit");
    struct error *error = &attendant->error;
    if (!setup->folder) {
        attendant->result = database_attend(&attendant->pq, setup, attendant->run, attendant->last, error);
    } else if (attendant->last) {
        int r = log_upkeep(settings, error);
        attendant->result = forward_all(settings, setup->network, NULL, error) < 0 ? -1 : r;
    } else {
        attendant->result = log_attend(settings, setup->network, error);
    }
}

static void on_attended(void *data)
{
    struct attendant *attendant = data;
    struct store_setup *setup = attendant->setup;
    if (attendant->result < 0 && (!attendant->troubled || attendant->last))
        say("%s", attendant->error.text);
    attendant->troubled = attendant->result < 0;
    attendant->busy = false;
    attendant->next_ms = clock_elapsed_ms() + PAUSE_MS;
    if (attendant->last)
        attendant->finished(attendant->data);
    else if (attendant->finished)
        start(attendant, setup);
    store_setup_free(setup);
}

static void start(struct attendant *attendant, struct store_setup *setup)
{
    attendant->busy = true;
    attendant->setup = store_setup_hold(setup);
    attendant->last = attendant->finished;
    attendant->result = -1;
    if (worker_run(attendant->base, attend_blocking, on_attended, attendant, &attendant->error) < 0)
        on_attended(attendant);
}

void attendant_tick(struct attendant *attendant, struct store_setup *setup)
{
    if (!attendant->busy && clock_elapsed_ms() >= attendant->next_ms)
        start(attendant, setup);
}

void attendant_finish(struct attendant *attendant, struct store_setup *setup, void (*finished)(void *),
                      void *data)
{
    attendant->finished = finished;
    attendant->data = data;
    if (!attendant->busy)
        start(attendant, setup);
}
