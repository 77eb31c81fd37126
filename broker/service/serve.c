/* `stint serve`: its start, its reloads and its end. */
#include "broker/service/metrics.h"
#include "broker/service/notify.h"
#include "broker/service/server.h"
#include "broker/service/setup.h"
#include "broker/service/store/store.h"
#include "broker/worker.h"
#include "common/digest.h"
#include "common/options.h"
#include "providers/stop.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "serve [--config FILE] [--check]",
    .about =
        "Serves tokens over HTTPS, to the callers that the grants' `who` names, as the policy's `service`\n"
        "section says. SIGHUP reloads the policy, keys and certificates. SIGTERM drains, and then exits.\n\n"
        "Example: stint serve --config /etc/stint/service.yaml",
    .options = (const struct option_spec[]){OPTION_CONFIG,
                                            {"check", NULL, "only read the policy, keys and certificates"},
                                            {0}},
};

static const int caught_signals[] = {SIGHUP, SIGTERM, SIGINT};

struct serving {
    struct service service;
    struct metrics metrics;
    struct server server;
    const char *config;
    struct event *signals[ARRAY_SIZE(caught_signals)];
    bool drained;

    bool reload_wanted;
    bool reloading; /* While it is set, the next three belong to the reload's thread. */
    struct setup next;
    int result;
    struct error error;
};

static void record(const struct service *service, const char *event, json_t *fields)
{
    /* It may hold a proxy's password. */
    char *text = json_dumps(service->policy, JSON_COMPACT | JSON_SORT_KEYS);
    if (text)
        json_object_set_new(fields, "policy_sha256", json_string(digest_of_text(text).hex));
    free_wiped(text);
    store_record(service->store, event, fields, NULL, NULL);
}

static void read_blocking(void *data)
{
    struct serving *serving = data;
    serving->result = setup_read(&serving->next, serving->config, &serving->error);
}

static void finish_reload(struct serving *serving)
{
    struct service *service = &serving->service;
    if (serving->result == 0 && setup_apply(&serving->next, service, &serving->error) == 0) {
        metrics_count(service->metrics, COUNT_RELOADS);
        record(service, "service.reload", json_pack("{ss}", "outcome", "reloaded"));
        say("reloaded the policy, keys and certificates");
        return;
    }
    metrics_count(service->metrics, COUNT_RELOADS_FAILED);
    record(service, "service.reload",
           json_pack("{ss so}", "outcome", "failed", "reason", json_printable(serving->error.text)));
    say("kept the old settings: %s", serving->error.text);
}

static void begin_reload(struct serving *serving);

static void on_read(void *data)
{
    struct serving *serving = data;
    serving->reloading = false;
    if (!serving->service.draining)
        finish_reload(serving);
    setup_clear(&serving->next);
    if (serving->reload_wanted)
        begin_reload(serving);
}

/* A signal during a reload may be about a file that has been read already, so another follows. */
static void begin_reload(struct serving *serving)
{
    serving->reload_wanted = serving->reloading;
    if (serving->reloading || serving->service.draining)
        return;
    serving->result = -1;
    serving->reloading =
        worker_run(serving->service.base, read_blocking, on_read, serving, &serving->error) == 0;
    if (!serving->reloading)
        finish_reload(serving);
}

static void on_store_drained(void *data)
{
    struct serving *serving = data;
    serving->drained = true;
    event_base_loopbreak(serving->service.base);
}

static void on_server_drained(void *data)
{
    struct serving *serving = data;
    record(&serving->service, "service.stop", json_object());
    store_drain(serving->service.store, on_store_drained, serving);
}

static void on_signal(int number, UNUSED short what, void *data)
{
    struct serving *serving = data;
    struct service *service = &serving->service;
    if (number == SIGHUP) {
        begin_reload(serving);
    } else if (!service->draining) {
        service->draining = true;
        notify_manager("STOPPING=1");
        event_base_loopexit(service->base,
                            &(struct timeval){.tv_sec = service_number(service, "drain_timeout")});
        server_drain(&serving->server, on_server_drained, serving);
        say("draining");
    }
}

static int start(struct serving *serving, struct error *error)
{
    struct service *service = &serving->service;
    service->metrics = &serving->metrics;
    service->base = event_base_new();
    for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++) {
        serving->signals[i] =
            service->base ? evsignal_new(service->base, caught_signals[i], on_signal, serving) : NULL;
        if (!serving->signals[i] || event_add(serving->signals[i], NULL) < 0)
            return fail_errno(error, "the service cannot catch signals");
    }
    if (setup_apply(&serving->next, service, error) < 0 || server_start(&serving->server, service, error) < 0)
        return -1;
    record(service, "service.start", json_pack("{ss}", "version", STINT_VERSION));
    notify_manager("READY=1");
    return 0;
}

/* A thread that still waits on an issuer uses what this would free, so then the process just ends. */
static int finish(struct serving *serving, int status)
{
    struct service *service = &serving->service;
    stop_request();
    if (workers_busy() || !TAILQ_EMPTY(&serving->server.handling) || (service->draining && !serving->drained))
        _exit(status);
    server_clear(&serving->server);
    if (service->store)
        store_free(service->store);
    counts_clear(&service->tally);
    counts_clear(&service->unserved);
    setup_clear(&serving->next);
    setup_clear(
        &(struct setup){.policy = service->policy, .verifier = service->verifier, .tls = service->tls});
    for (size_t i = 0; i < ARRAY_SIZE(caught_signals) && serving->signals[i]; i++)
        event_free(serving->signals[i]);
    if (service->base)
        event_base_free(service->base);
    return status;
}

int command_serve(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0])
        options_misuse(&help, "serve takes only options");
    bool only_check = json_flag_at(options, "check");
    struct serving serving = {.config = option_value(options, "config")};
    struct error error;
    if (setup_read(&serving.next, serving.config, &error) < 0 ||
        (!only_check && start(&serving, &error) < 0)) {
        say("%s", error.text);
        return finish(&serving, EXIT_FAILURE);
    }
    if (only_check)
        return finish(&serving, EXIT_SUCCESS);
    event_base_dispatch(serving.service.base);
    if (!serving.drained)
        say("gave up on what was still under way after service.drain_timeout");
    return finish(&serving, serving.drained ? EXIT_SUCCESS : EXIT_FAILURE);
}
