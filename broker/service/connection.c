#include "broker/service/connection.h"

#include "broker/gateway/http_read.h"
#include "broker/service/metrics.h"
#include "broker/service/routes.h"
#include "broker/service/tally.h"
#include "broker/service/tls_server.h"
#include "broker/service/transport.h"

#include <string.h>

/* Above the 60 s after which load balancers close their own idle connections, so that they close first. */
#define IDLE_S 75
#define LINGER_S 2
/* Of a whole request, with its chunks' framing. */
#define RECEIVED_MAX (CONNECTION_HEAD_MAX + 2 * CONNECTION_BODY_MAX)
#define READ_SIZE (16 * KIB)
#define GO_ON "HTTP/1.1 100 Continue\r\n\r\n"

enum phase {
    PHASE_IDLE,
    PHASE_READING,
    PHASE_HANDLING,
    PHASE_WRITING,
    PHASE_LINGERING, /* Closing with input unread would be a reset, which can overtake the reply. */
};

struct connection {
    TAILQ_ENTRY(connection) link;
    struct server *server;
    char peer[INET6_ADDRSTRLEN];
    struct transport transport;
    struct event *readable, *writable, *deadline;
    enum phase phase;
    bool ending;
    bool served; /* Some caller has had what it asked for. */

    struct evbuffer *input;
    struct http_reader reader;
    size_t received;
    struct buf output;
    size_t sent;

    struct caller *certified;
    uint64_t certified_under; /* The service's `reloads`. */
};

static struct connections *list_of(const struct connection *connection)
{
    return connection->phase == PHASE_HANDLING ? &connection->server->handling : &connection->server->waiting;
}

/* Each phase has one deadline, however many bytes trickle in. A handler's time is bounded by what it calls.
 */
static void enter(struct connection *connection, enum phase phase)
{
    TAILQ_REMOVE(list_of(connection), connection, link);
    connection->phase = phase;
    TAILQ_INSERT_TAIL(list_of(connection), connection, link);
    event_del(connection->deadline);
}

/* Returns to the loop until the socket is ready. Most phases never get here, and so set no timer. */
static void await(struct connection *connection, ssize_t outcome)
{
    if (outcome == TRANSPORT_ENDED) {
        connection_close(connection);
        return;
    }
    if (outcome == TRANSPORT_AWAIT_WRITE)
        event_del(connection->readable);
    event_add(outcome == TRANSPORT_AWAIT_WRITE ? connection->writable : connection->readable, NULL);
    if (evtimer_pending(connection->deadline, NULL))
        return;
    int64_t seconds = connection->phase == PHASE_IDLE ? IDLE_S
                      : connection->phase == PHASE_LINGERING
                          ? LINGER_S
                          : service_number(connection->server->service, "request_timeout");
    event_add(connection->deadline, &(struct timeval){.tv_sec = seconds});
}

static void begin_request(struct connection *connection)
{
    enter(connection, PHASE_READING);
    http_expect_request(&connection->reader);
    connection->received = evbuffer_get_length(connection->input);
}

static struct request *take_request(struct connection *connection)
{
    enter(connection, PHASE_HANDLING);
    event_del(connection->writable);
    struct request *request = request_new(connection->server->service, connection, connection->peer);
    request->head = connection->reader.head;
    connection->reader.head = (struct http_head){0};
    /* What follows a CONNECT is no request, whatever it looks like. */
    connection->ending = !request->head.keep_alive || request->head.method == HTTP_CONNECT;
    return request;
}

static void reject(struct connection *connection, enum http_status status, const char *text)
{
    struct request *request = take_request(connection);
    connection->ending = true;
    request_reject(request, status, text);
}

static void hand_over(struct connection *connection)
{
    struct request *request = take_request(connection);
    /* The handler may answer at once, and that may close the connection. */
    struct evbuffer *body = TAKE(connection->reader.body);
    routes_dispatch(request, (const char *)evbuffer_pullup(body, -1), evbuffer_get_length(body));
    evbuffer_free(body);
}

/* A client that never hears this goes on by itself after a moment, so it is not tried twice. */
static int invite_body(struct connection *connection, struct refusal *refusal)
{
    const struct http_head *head = &connection->reader.head;
    if (head->version_1_0 || !http_head_lists(head, "Expect", "100-continue") ||
        transport_write(&connection->transport, GO_ON, strlen(GO_ON)) == (ssize_t)strlen(GO_ON))
        return 0;
    return refuse(refusal, HTTP_STATUS_BAD_REQUEST, "the client does not read");
}

static int parse(struct connection *connection, struct refusal *refusal)
{
    struct http_reader *reader = &connection->reader;
    bool was_in_head = reader->stage == HTTP_IN_HEAD;
    if (http_read_head(reader, connection->input, refusal) < 0)
        return -1;
    if (reader->head_len > CONNECTION_HEAD_MAX)
        return refuse(refusal, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                      "the request's head is over %zu KiB; send fewer or shorter fields",
                      CONNECTION_HEAD_MAX / KIB);
    if (http_read_body(reader, connection->input, refusal) < 0)
        return -1;
    if (reader->head.length > CONNECTION_BODY_MAX ||
        evbuffer_get_length(reader->body) > CONNECTION_BODY_MAX ||
        connection->received - evbuffer_get_length(connection->input) > RECEIVED_MAX)
        return refuse(refusal, HTTP_STATUS_PAYLOAD_TOO_LARGE,
                      "the request's body is over %zu KiB; send only the route's parameters",
                      CONNECTION_BODY_MAX / KIB);
    return was_in_head && reader->stage == HTTP_IN_BODY ? invite_body(connection, refusal) : 0;
}

static ssize_t fill(struct connection *connection)
{
    char bytes[READ_SIZE];
    ssize_t len = transport_read(&connection->transport, bytes, sizeof(bytes));
    if (len < 0)
        return len;
    evbuffer_add(connection->input, bytes, (size_t)len);
    explicit_bzero(bytes, (size_t)len);
    connection->received += (size_t)len;
    return len;
}

static void receive(struct connection *connection)
{
    do {
        ssize_t outcome = evbuffer_get_length(connection->input) > 0 ? 0 : fill(connection);
        if (outcome < 0) {
            await(connection, outcome);
            return;
        }
        if (connection->phase == PHASE_IDLE)
            begin_request(connection);
        struct refusal refusal;
        if (parse(connection, &refusal) < 0) {
            reject(connection, refusal.status, refusal.text);
            return;
        }
    } while (connection->reader.stage != HTTP_COMPLETE);
    hand_over(connection);
}

static void linger(struct connection *connection)
{
    char bytes[READ_SIZE];
    ssize_t len = transport_read(&connection->transport, bytes, sizeof(bytes));
    await(connection, len < 0 ? len : TRANSPORT_AWAIT_READ);
}

/* For a request that is here already. It waits for the loop's next turn, so that no client has the loop to
 * itself. */
static void begin_next_turn(struct connection *connection)
{
    begin_request(connection);
    await(connection, TRANSPORT_AWAIT_WRITE);
}

static void transmit(struct connection *connection)
{
    struct buf *output = &connection->output;
    while (connection->sent < output->len) {
        ssize_t len = transport_write(&connection->transport, output->data + connection->sent,
                                      output->len - connection->sent);
        if (len < 0) {
            await(connection, len);
            return;
        }
        connection->sent += (size_t)len;
    }
    buf_clear(output);
    if (connection_is_ending(connection)) {
        transport_finish(&connection->transport);
        enter(connection, PHASE_LINGERING);
        await(connection, TRANSPORT_AWAIT_READ);
    } else if (evbuffer_get_length(connection->input) > 0 || transport_has_unread(&connection->transport)) {
        begin_next_turn(connection);
    } else {
        enter(connection, PHASE_IDLE);
        await(connection, TRANSPORT_AWAIT_READ);
    }
}

static void on_ready(UNUSED int fd, UNUSED short what, void *data)
{
    struct connection *connection = data;
    if (connection->phase == PHASE_HANDLING)
        event_del(connection->readable);
    else if (connection->phase == PHASE_WRITING)
        transmit(connection);
    else if (connection->phase == PHASE_LINGERING)
        linger(connection);
    else
        receive(connection);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *data)
{
    struct connection *connection = data;
    if (connection->phase == PHASE_READING || connection->phase == PHASE_WRITING)
        metrics_count(connection->server->service->metrics, COUNT_TIMED_OUT);
    if (connection->phase == PHASE_READING && connection->received > 0)
        reject(connection, HTTP_STATUS_REQUEST_TIMEOUT, "the request did not arrive in time");
    else
        connection_close(connection);
}

void connection_open(struct server *server, int fd, const char *peer)
{
    struct event_base *base = server->service->base;
    struct connection *connection = xcalloc(1, sizeof(*connection));
    *connection = (struct connection){
        .server = server,
        .transport = transport_open(fd, server->service->tls),
        .readable = event_new(base, fd, EV_READ | EV_PERSIST, on_ready, connection),
        .writable = event_new(base, fd, EV_WRITE, on_ready, connection),
        .deadline = evtimer_new(base, on_deadline, connection),
        .input = evbuffer_new(),
    };
    stpcpy(connection->peer, peer);
    TAILQ_INSERT_TAIL(list_of(connection), connection, link);
    begin_request(connection);
    await(connection, TRANSPORT_AWAIT_READ);
}

void connection_close(struct connection *connection)
{
    struct server *server = connection->server;
    if (!connection->served)
        tally_add_unserved(server->service, connection->peer);
    TAILQ_REMOVE(list_of(connection), connection, link);
    event_free(connection->readable);
    event_free(connection->writable);
    event_free(connection->deadline);
    transport_close(&connection->transport);
    evbuffer_free(connection->input);
    http_reader_clear(&connection->reader);
    buf_clear(&connection->output);
    caller_release(&connection->certified);
    free(connection);
    server_note_closed(server);
}

void connections_close_idle(struct server *server)
{
    for (struct connection *connection = TAILQ_FIRST(&server->waiting), *next = NULL; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (connection->phase == PHASE_IDLE && fill(connection) < 0)
            connection_close(connection);
        else if (connection->phase == PHASE_IDLE)
            begin_next_turn(connection);
    }
}

bool connection_is_ending(const struct connection *connection)
{
    return connection->ending || connection->server->service->draining;
}

void connection_send(struct connection *connection, struct buf *reply, bool serves_caller)
{
    connection->served = connection->served || serves_caller;
    http_reader_clear(&connection->reader);
    connection->output = *reply;
    connection->sent = 0;
    *reply = BUF(reply->max);
    enter(connection, PHASE_WRITING);
    transmit(connection);
}

struct caller *connection_caller(struct connection *connection, struct error *error)
{
    const struct service *service = connection->server->service;
    if (!connection->certified || connection->certified_under != service->reloads ||
        connection->certified->expires_at <= time(NULL)) {
        caller_release(&connection->certified);
        connection->certified = tls_server_caller(service->tls, connection->transport.ssl, error);
        connection->certified_under = service->reloads;
    }
    return connection->certified ? caller_hold(connection->certified) : NULL;
}
