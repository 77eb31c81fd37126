#include "broker/gateway_host.h"

#include "common/channel.h"
#include "common/policy/approve.h"
#include "common/policy/loans.h"
#include "common/process.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define STARTS_MOST 5
#define RENEWAL_GRACE_US 250000 /* For its last records. It passes nothing on meanwhile. */

static void watch_listeners(struct gateway_host *host, bool watch)
{
    for (size_t i = 0; i < json_array_size(host->listeners); i++)
        if (host->events[i])
            (void)(watch ? event_add(host->events[i], NULL) : event_del(host->events[i]));
}

/* Clients then fail at once, where they would otherwise wait for ever. */
static void close_listeners(struct gateway_host *host)
{
    for (size_t i = 0; i < json_array_size(host->listeners); i++) {
        if (host->events[i])
            event_free(TAKE(host->events[i]));
        close_fd(&host->fds[i]);
    }
}

static void end_gateway(struct gateway_host *host)
{
    gateway_withdraw(host, NULL);
    if (host->renewal)
        event_free(TAKE(host->renewal));
    link_free(TAKE(host->link));
    if (host->pid > 0 && kill(host->pid, SIGKILL) == 0)
        (void)process_wait(host->pid);
    host->pid = 0;
}

static void on_message(void *data, json_t *message)
{
    struct gateway_host *host = data;
    if (message) {
        gateway_answer(host, message);
        return;
    }
    bool renewed = host->renewal;
    end_gateway(host);
    if (host->closed) {
        host->closed(host->closed_data);
    } else if (renewed) {
        host->renewals++;
        watch_listeners(host, true);
    } else if (host->starts - host->renewals < STARTS_MOST) {
        say("the gateway stopped; the next connection starts a new one");
        watch_listeners(host, true);
    } else {
        say("the gateway keeps stopping, so this run has no network; please report that");
        close_listeners(host);
    }
}

static void on_overstayed(UNUSED int fd, UNUSED short what, void *host)
{
    on_message(host, NULL);
}

void gateway_host_renew(struct gateway_host *host)
{
    if (!host->link || host->renewal || host->closed)
        return;
    link_finish(host->link);
    host->renewal = evtimer_new(host->broker->base, on_overstayed, host);
    if (!host->renewal || evtimer_add(host->renewal, &(struct timeval){.tv_usec = RENEWAL_GRACE_US}) < 0)
        on_message(host, NULL);
}

static json_t *delivered_loans(const json_t *brief)
{
    const json_t *providers = json_object_get(json_object_get(brief, "policy"), "providers");
    json_t *loans = json_object_get(brief, "loans");
    json_t *delivered = json_array();
    for (size_t i = 0; i < json_array_size(loans); i++) {
        json_t *loan = json_array_get(loans, i);
        if (!json_text_at(loan, "stand_in"))
            continue;
        const char *forge = provider_forge_host(json_object_get(providers, json_text_at(loan, "provider")));
        json_t *copy = json_copy(loan);
        json_object_update_new(copy, json_pack("{sI ss*}", "index", (json_int_t)i, "forge", forge));
        json_array_append_new(delivered, copy);
    }
    return delivered;
}

static int write_settings(const struct gateway_host *host)
{
    const json_t *brief = host->broker->brief;
    json_auto_t *settings = json_pack("{sO sO* sO sO}", "run", json_object_get(brief, "run"), "owner",
                                      json_object_get(json_object_get(brief, "policy"), "owner"), "network",
                                      json_object_get(brief, "network"), "listeners", host->listeners);
    const json_t *approve = json_object_get(json_object_get(brief, "policy"), "approve");
    json_object_update_new(settings, json_pack("{so sO* sb}", "loans", delivered_loans(brief), "confirm",
                                               json_object_get(approve, "confirm"), "unattended",
                                               approve_is_unattended(approve)));
    return json_memory_file("settings", settings, CHANNEL_SETTINGS_MAX);
}

static void send_rule(const struct gateway_host *host, json_t *rule)
{
    json_t *message = json_pack("{ss}", "op", "allow");
    json_object_update(message, rule);
    link_send(host->link, message);
}

void gateway_host_allow(struct gateway_host *host, json_t *rule)
{
    if (!host->late_rules)
        host->late_rules = json_array();
    json_array_append(host->late_rules, rule);
    send_rule(host, rule);
}

/* A terminal is usually open for reading too, and the gateway is not trusted with the keyboard. */
static int open_stderr_for_gateway(void)
{
    return isatty(STDERR_FILENO) ? open("/proc/self/fd/2", O_WRONLY | O_NOCTTY | O_CLOEXEC)
                                 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
}

static int start_gateway(struct gateway_host *host)
{
    int ends[2];
    AUTO_CLOSE int settings = write_settings(host);
    if (settings < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int theirs = ends[1];
    host->link = link_new(host->broker->base, ends[0], on_message, host);

    AUTO_CLOSE int messages = open_stderr_for_gateway();
    int fds[GATEWAY_FD_LISTENERS + IO_FDS_MAX] = {
        -1, -1, messages, [GATEWAY_FD_CHANNEL] = theirs, [GATEWAY_FD_SETTINGS] = settings};
    size_t count = json_array_size(host->listeners);
    memcpy(fds + GATEWAY_FD_LISTENERS, host->fds, count * sizeof(int));
    struct process_spec spec = {
        .path = json_text_at(host->broker->brief, "gateway"),
        .argv = (const char *const[]){"stint-gateway", NULL},
        .env = (const char *const[]){NULL},
        .fds = fds,
        .fd_count = GATEWAY_FD_LISTENERS + count,
    };
    host->pid = host->link ? process_start(&spec) : -1;
    /* Its settings have them too, but only a message makes it open a listener for a new port. */
    JSON_EACH (rule, host->late_rules)
        send_rule(host, rule);
    return host->pid < 0 ? -1 : 0;
}

static void on_first_client(UNUSED int fd, UNUSED short what, void *data)
{
    struct gateway_host *host = data;
    watch_listeners(host, false);
    host->starts++;
    if (start_gateway(host) == 0)
        return;
    say("cannot start the gateway, so this run has no network: %s", strerror(errno));
    end_gateway(host);
    close_listeners(host);
}

int gateway_host_add(struct gateway_host *host, json_t *listener, int fd)
{
    size_t index = json_array_size(host->listeners);
    if (index == IO_FDS_MAX || json_array_append(host->listeners, listener) < 0)
        return -1;
    host->fds[index] = fd;
    if (text_equal(json_text_at(listener, "kind"), "opener"))
        return 0;
    host->events[index] = event_new(host->broker->base, fd, EV_READ, on_first_client, host);
    return host->events[index] ? event_add(host->events[index], NULL) : -1;
}

void gateway_host_close(struct gateway_host *host, void (*done)(void *), void *data)
{
    close_listeners(host);
    host->closed = done;
    host->closed_data = data;
    if (host->link)
        link_finish(host->link);
    else
        done(data);
}

void gateway_host_clear(struct gateway_host *host)
{
    end_gateway(host);
    close_listeners(host);
    json_decref(TAKE(host->listeners));
    json_decref(TAKE(host->late_rules));
    json_decref(TAKE(host->approved));
}
