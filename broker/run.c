/* `stint-broker run`: the broker of one run, from its brief to its last revocation. */
#include "broker/control.h"
#include "broker/gateway_host.h"
#include "broker/input.h"
#include "broker/operations.h"
#include "broker/standing.h"
#include "broker/worker.h"
#include "common/brief.h"
#include "common/outstanding.h"
#include "common/policy/loans.h"
#include "common/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const int ending_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct run {
    struct broker broker;
    struct desk *desk;
    struct gateway_host gateway;
    struct link *lifeline;
    struct event *signals[ARRAY_SIZE(ending_signals)];
    bool ending;
    bool orphaned;
    int parts_open; /* Of the lender and the gateway, while ending. */
};

static void on_part_closed(void *data)
{
    struct run *run = data;
    if (--run->parts_open == 0)
        event_base_loopbreak(run->broker.base);
}

static void begin_ending(struct run *run)
{
    if (run->ending)
        return;
    run->ending = true;
    run->parts_open = 2;
    event_base_loopexit(run->broker.base, &(struct timeval){.tv_sec = BROKER_FAREWELL_S});
    approvals_close(run->broker.approvals, "exit");
    gateway_host_close(&run->gateway, on_part_closed, run);
    lender_close(run->broker.lender, on_part_closed, run);
}

static void on_lifeline(void *data, json_t *message)
{
    struct run *run = data;
    if (!message)
        run->orphaned = true;
    if (!message || text_equal(json_text_at(message, "op"), "end"))
        begin_ending(run);
}

static void on_signal(UNUSED int number, UNUSED short what, void *run)
{
    begin_ending(run);
}

static int take_listeners(struct run *run)
{
    int fd = BROKER_FD_LISTENERS;
    JSON_EACH (listener, json_object_get(run->broker.brief, "listeners")) {
        if (text_equal(json_text_at(listener, "kind"), "broker"))
            run->desk = desk_new(&run->broker, fd, sandbox_operations);
        else if (text_equal(json_text_at(listener, "kind"), "standing"))
            run->desk = standing_desk_new(&run->broker, listener, fd);
        else if (gateway_host_add(&run->gateway, listener, fd) < 0)
            return -1;
        fd++;
    }
    return run->desk ? 0 : -1;
}

static int start(struct run *run, struct error *error)
{
    struct broker *broker = &run->broker;
    loans_add_readers(json_object_get(broker->brief, "loans"));
    broker->ledger.audit =
        (struct audit){json_text_at(broker->brief, "audit"), json_text_at(broker->brief, "run")};
    broker->ledger.redactor.shared = BROKER_FD_LENT;
    run->gateway = (struct gateway_host){.broker = broker, .listeners = json_array()};

    broker->base = event_base_new();
    /* A copy, since the summary is written after the link has gone. */
    run->lifeline = broker->base
                        ? link_new(broker->base, fcntl(BROKER_FD_LIFELINE, F_DUPFD_CLOEXEC, IO_FDS_MAX * 2),
                                   on_lifeline, run)
                        : NULL;
    if (!run->lifeline || take_listeners(run) < 0)
        return fail_errno(error, "the broker cannot listen");
    for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++) {
        run->signals[i] = evsignal_new(broker->base, ending_signals[i], on_signal, run);
        if (!run->signals[i] || event_add(run->signals[i], NULL) < 0)
            return fail_errno(error, "the broker cannot catch signals");
    }
    broker->lender = lender_new(broker->base, broker->brief, &broker->ledger, error);
    if (!broker->lender)
        return -1;
    const char *workspace = json_text_or(broker->brief, "workspace", "");
    broker->approvals =
        approvals_new(broker->base, json_object_get(json_object_get(broker->brief, "policy"), "approve"),
                      workspace[0] ? workspace : "a standing broker", &broker->ledger);
    control_start(broker, &run->gateway);
    return 0;
}

static void report(const struct run *run)
{
    const struct ledger *ledger = &run->broker.ledger;
    json_auto_t *summary = ledger_summary(ledger);
    AUTO_BUF struct buf line = BUF(64 * KIB);
    if (!run->orphaned && json_add_line(&line, summary) == 0 &&
        write_all(BROKER_FD_LIFELINE, line.data, line.len) == 0)
        return;

    struct error error;
    json_object_del(summary, "refused_names");
    json_object_del(summary, "allowable");
    json_object_set_new(summary, "killed", json_true());
    if (audit_append(&ledger->audit, "run.end", json_incref(summary), AUDIT_WRITTEN, &error) < 0)
        say("%s", error.text);
    outstanding_report(ledger->audit.run);
}

int command_serve_run(UNUSED char **argv)
{
    /* Static, so that what a failed start leaves behind is still reachable at exit. */
    static struct run run;
    run.broker.brief = input_read(BROKER_FD_BRIEF, "run");
    if (!run.broker.brief)
        return EXIT_USAGE;
    close(BROKER_FD_BRIEF);
    struct error error;
    if (start(&run, &error) < 0) {
        say("%s", error.text);
        return EXIT_FAILURE;
    }
    event_base_dispatch(run.broker.base);
    control_stop();
    lender_abandon(run.broker.lender);
    gateway_host_clear(&run.gateway);
    approvals_free(run.broker.approvals);
    ledger_renew(&run.broker.ledger);
    report(&run);
    /* A thread that still waits on an issuer or the resolver uses what the lines below would free. */
    if (workers_busy())
        _exit(EXIT_SUCCESS);

    desk_free(run.desk);
    lender_free(run.broker.lender);
    link_free(run.lifeline);
    for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
        event_free(run.signals[i]);
    event_base_free(run.broker.base);
    ledger_clear(&run.broker.ledger);
    json_decref(run.broker.brief);
    return EXIT_SUCCESS;
}
