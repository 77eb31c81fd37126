#include "broker/gateway/http_write.h"

#include "broker/gateway/conn.h"

#include <inttypes.h>
#include <string.h>

static void write_fields(struct evbuffer *output, const struct http_head *head)
{
    for (size_t i = 0; i < head->count; i++)
        evbuffer_add_printf(output, "%s: %s\r\n", head->fields[i].name, head->fields[i].value);
    if (head->framing == HTTP_SIZED)
        evbuffer_add_printf(output, "Content-Length: %" PRIu64 "\r\n", head->length);
    if (head->framing == HTTP_CHUNKED)
        evbuffer_add_printf(output, "Transfer-Encoding: chunked\r\n");
    if (head->websocket)
        evbuffer_add_printf(output, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (!head->keep_alive)
        evbuffer_add_printf(output, "Connection: close\r\n");
    evbuffer_add_printf(output, "\r\n");
}

void http_write_request(struct evbuffer *output, const struct http_head *head)
{
    evbuffer_add_printf(output, "%s %s HTTP/1.1\r\n", http_method_str(head->method), head->target);
    write_fields(output, head);
}

void http_write_reply(struct evbuffer *output, const struct http_head *head)
{
    evbuffer_add_printf(output, "HTTP/1.1 %u %s\r\n", head->status, head->target);
    write_fields(output, head);
}

void http_write_body(struct evbuffer *output, enum http_framing framing, struct evbuffer *body)
{
    size_t len = evbuffer_get_length(body);
    if (len == 0)
        return;
    if (framing == HTTP_CHUNKED) {
        evbuffer_add_printf(output, "%zx\r\n", len);
        evbuffer_add_printf(body, "\r\n");
    }
    buffer_move(output, body);
}

void http_write_end(struct evbuffer *output, enum http_framing framing)
{
    if (framing == HTTP_CHUNKED)
        evbuffer_add_printf(output, "0\r\n\r\n");
}

void http_write_answer(struct evbuffer *output, const struct http_head *request, enum http_status status,
                       const char *type, const struct buf *body)
{
    evbuffer_add_printf(output, "HTTP/1.1 %d %s (from stint)\r\nContent-Type: %s\r\n", (int)status,
                        http_status_str(status), type);
    write_fields(output, &(struct http_head){
                             .framing = HTTP_SIZED, .length = body->len, .keep_alive = request->keep_alive});
    if (request->method != HTTP_HEAD)
        evbuffer_add(output, buf_text(body), body->len);
}

void http_write_refusal(struct evbuffer *output, const struct refusal *refusal)
{
    /* After a failed CONNECT, most clients show the status line alone. */
    AUTO_FREE char *body = xasprintf("stint: %s\n", refusal->text);
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d %s (from stint)\r\n"
                        "Content-Type: text/plain; charset=utf-8\r\n"
                        "Content-Length: %zu\r\n"
                        "Connection: close\r\n\r\n%s",
                        (int)refusal->status, http_status_str(refusal->status), strlen(body), body);
}
