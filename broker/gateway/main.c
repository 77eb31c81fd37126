/* stint-gateway: a sandbox's only way out. The broker starts it as common/channel.h describes. */
#include "broker/gateway/allow.h"
#include "broker/gateway/channel.h"
#include "broker/gateway/confine.h"
#include "broker/gateway/listener.h"
#include "broker/gateway/lookup.h"
#include "broker/gateway/names.h"
#include "broker/gateway/opener.h"
#include "broker/gateway/record.h"
#include "broker/gateway/resolver.h"
#include "broker/gateway/tls.h"
#include "common/io.h"
#include "common/text.h"
#include "providers/allocators.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#define CLIENTS_MAX 2048
#define OTHER_FDS 192 /* Listeners, pipes, spare clients and racing connections. */
#define SECOND_MS 1000

static const struct patience patience = {
    .head = 30 * SECOND_MS,
    .idle = 120 * SECOND_MS,
    .quiet = 900 * SECOND_MS,
    .dial = 30 * SECOND_MS,
    .linger = 30 * SECOND_MS,
};

static json_t *read_settings(void)
{
    AUTO_CLOSE int fd = GATEWAY_FD_SETTINGS;
    return json_read_fd(fd, CHANNEL_SETTINGS_MAX);
}

/* Raises the limit on descriptors, and gives the number of clients that it has room for, at two each. */
static size_t make_room(void)
{
    size_t limit = raise_file_limit();
    size_t room = limit > OTHER_FDS ? (limit - OTHER_FDS) / 2 : 1;
    return room < CLIENTS_MAX ? room : CLIENTS_MAX;
}

static void on_request(void *context, const json_t *request)
{
    struct gateway *gateway = context;
    if (text_equal(json_text_at(request, "op"), "allow"))
        allow_serve(gateway, request);
    else
        channel_reply(gateway->channel, request, "the gateway has no such operation");
}

static int start_listener(struct gateway *gateway, const json_t *listener, int fd, struct error *error)
{
    const char *kind = json_text_at(listener, "kind");
    uint16_t port = (uint16_t)json_number_at(listener, "port");
    if (set_nonblocking(fd) < 0)
        return fail_errno(error, "cannot use its descriptor %d", fd);

    if (text_equal(kind, "proxy"))
        listener_start(gateway, LISTENER_PROXY, fd, port);
    else if (text_equal(kind, "direct"))
        listener_start(gateway, LISTENER_DIRECT, fd, port);
    else if (text_equal(kind, "publish"))
        listener_start(gateway, LISTENER_PUBLISH, fd, port);
    else if (text_equal(kind, "dns"))
        resolver_start(gateway, fd);
    else if (text_equal(kind, "opener"))
        gateway->opener = opener_new(gateway->events, fd);
    else
        return fail(error, "does not know the kind of its descriptor %d", fd);
    return 0;
}

/* Reads nothing from any listener: that waits for the event loop. */
static int set_up(struct gateway *gateway, json_t *settings, struct error *error)
{
    gateway->events = event_base_new();
    if (!gateway->events || set_nonblocking(GATEWAY_FD_CHANNEL) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return fail_errno(error, "cannot set up its event loop");
    gateway->network = json_object_made(settings, "network");
    gateway->owner = json_text_at(settings, "owner");
    gateway->confirm = json_object_get(settings, "confirm");
    gateway->unattended = json_flag_at(settings, "unattended");
    gateway->patience = patience;
    gateway->clients_max = make_room();
    gateway->channel = channel_new(gateway->events, GATEWAY_FD_CHANNEL, on_request, gateway);
    gateway->lookups = lookups_new(gateway->channel);
    gateway->records = records_new(gateway->channel);
    gateway->names = names_new();
    gateway->direct_ports = json_array();
    gateway->loans = json_object_get(settings, "loans");
    gateway->nodes = json_object();
    gateway->transfers = json_object();
    if (json_object_get(gateway->network, "roots") && !(gateway->tls = tls_new(gateway->network, error)))
        return -1;

    int fd = GATEWAY_FD_LISTENERS;
    JSON_EACH (listener, json_object_get(settings, "listeners"))
        if (start_listener(gateway, listener, fd++, error) < 0)
            return -1;
    return gateway->opener ? 0 : fail(error, "was given no opener");
}

static int run(struct error *error)
{
    static struct gateway gateway;
    if (forbid_inspection() < 0)
        return fail_errno(error, "cannot keep its memory private");
    json_t *settings = read_settings();
    if (!settings)
        return fail(error, "has no settings; it is started by `stint run`, not by hand");
    if (set_up(&gateway, settings, error) < 0 || confine(error) < 0)
        return -1;

    if (event_base_dispatch(gateway.events) < 0)
        return fail_errno(error, "cannot wait for events");
    channel_abandon(gateway.channel);
    records_finish(gateway.records);
    return channel_flush(gateway.channel) < 0 ? fail_errno(error, "cannot send its last records") : 0;
}

int main(void)
{
    /* As with jansson: no constructor of these libraries fails, and the buffers that they free are erased. */
    json_setup();
    event_set_mem_functions(xmalloc, realloc_wiped, free_wiped);
    openssl_use_allocators();
    /* A transfer frees and takes the same few blocks all the time, which should not go back to the kernel. */
    (void)mallopt(M_MMAP_THRESHOLD, (int)MIB);
    (void)mallopt(M_TRIM_THRESHOLD, (int)(4 * MIB));

    struct error error;
    if (run(&error) == 0)
        _exit(0);
    say("the gateway %s", error.text);
    _exit(EXIT_OWN_FAILURE);
}
