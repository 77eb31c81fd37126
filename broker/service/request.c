/* A request's life, from its id to its reply. */
#include "broker/service/request.h"

#include "broker/service/connection.h"
#include "broker/service/metrics.h"
#include "broker/service/routes.h"
#include "common/clock.h"
#include "common/text.h"

#include <openssl/rand.h>
#include <string.h>

#define REPLY_MAX (64 * MIB)
#define HEAD_ROOM 512

static void make_id(char *id)
{
    static unsigned char pool[256][REQUEST_ID_DIGITS / 2];
    static size_t left;
    if (left == 0 && RAND_bytes(&pool[0][0], sizeof(pool)) != 1)
        abort(); /* Nor could TLS go on. */
    left = (left == 0 ? ARRAY_SIZE(pool) : left) - 1;
    text_hex(pool[left], sizeof(pool[left]), stpcpy(id, REQUEST_ID_PREFIX));
}

struct request *request_new(struct service *service, struct connection *connection, const char *peer)
{
    struct request *request = xcalloc(1, sizeof(*request));
    *request = (struct request){.service = service,
                                .policy = json_incref(service->policy),
                                .parameters = json_object(),
                                .connection = connection,
                                .arrived_ms = clock_elapsed_ms()};
    make_id(request->id);
    stpcpy(request->peer, peer);
    return request;
}

static void request_free(struct request *request)
{
    http_head_clear(&request->head);
    json_decref(request->policy);
    json_decref(request->parameters);
    json_decref(request->body);
    json_decref(request->decision);
    caller_release(&request->caller);
    free(request);
}

static void add_head(struct buf *reply, const struct request *request, enum http_status status,
                     const char *type, size_t len)
{
    buf_printf(reply, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nX-Request-Id: %s\r\n",
               status, http_status_str(status), type, len, request->id);
    if (request->retry_after_s > 0)
        buf_printf(reply, "Retry-After: %lld\r\n", (long long)request->retry_after_s);
    if (request->allow)
        buf_printf(reply, "Allow: %s\r\n", request->allow);
    if (status == HTTP_STATUS_UNAUTHORIZED)
        buf_add_text(reply, "WWW-Authenticate: Bearer\r\n");
    if (connection_is_ending(request->connection))
        buf_add_text(reply, "Connection: close\r\n");
    buf_add_text(reply, "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n\r\n");
}

void request_reply(struct request *request, enum http_status status, const char *type, const struct buf *body)
{
    struct buf reply = BUF(SIZE_MAX);
    size_t len = body->full ? 0 : body->len;
    status = body->full ? HTTP_STATUS_INTERNAL_SERVER_ERROR : status;
    buf_reserve(&reply, HEAD_ROOM + len);
    add_head(&reply, request, status, type, len);
    if (request->head.method != HTTP_HEAD)
        buf_add(&reply, body->data, len);
    metrics_note_reply(request->service->metrics, request->route ? request->route->path : "none", status,
                       clock_elapsed_ms() - request->arrived_ms);
    struct connection *connection = request->connection;
    bool serves_caller = (request->caller || request->returns_loan) && status == HTTP_STATUS_OK;
    request_free(request);
    connection_send(connection, &reply, serves_caller);
}

void request_reply_json(struct request *request, enum http_status status, json_t *body)
{
    AUTO_BUF struct buf text = BUF(REPLY_MAX);
    buf_reserve(&text, KIB);
    if (json_add_line(&text, body) < 0)
        text.full = true;
    json_decref(body);
    request_reply(request, status, "application/json", &text);
}
