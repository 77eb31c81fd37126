#include "broker/link.h"

#include "common/channel.h"
#include "common/io.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <sys/socket.h>

/* A peer that asks without reading the answers is cut off. */
#define BACKLOG_MAX (16 * MIB)

struct link {
    struct bufferevent *stream;
    link_handler *handler;
    void *data;
    bool finishing;
};

static void on_end(struct bufferevent *stream, UNUSED short what, void *data)
{
    struct link *link = data;
    bufferevent_disable(stream, EV_READ | EV_WRITE);
    link->handler(link->data, NULL);
}

static void on_readable(struct bufferevent *stream, void *data)
{
    struct link *link = data;
    struct evbuffer *input = bufferevent_get_input(stream);
    for (;;) {
        size_t len = 0;
        char *line = evbuffer_readln(input, &len, EVBUFFER_EOL_LF);
        if (!line && evbuffer_get_length(input) < CHANNEL_LINE_MAX)
            return;
        json_auto_t *message = line ? json_parse_object(line, len) : NULL;
        free_wiped(line);
        if (!message || evbuffer_get_length(bufferevent_get_output(stream)) > BACKLOG_MAX) {
            on_end(stream, 0, link);
            return;
        }
        link->handler(link->data, message);
    }
}

static void on_written(struct bufferevent *stream, void *data)
{
    if (((struct link *)data)->finishing && evbuffer_get_length(bufferevent_get_output(stream)) == 0)
        (void)shutdown(bufferevent_getfd(stream), SHUT_WR);
}

struct link *link_new(struct event_base *base, int fd, link_handler *handler, void *data)
{
    struct bufferevent *stream =
        set_nonblocking(fd) < 0 ? NULL : bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!stream) {
        close_fd(&fd);
        return NULL;
    }
    struct link *link = xcalloc(1, sizeof(*link));
    *link = (struct link){.stream = stream, .handler = handler, .data = data};
    bufferevent_setcb(stream, on_readable, on_written, on_end, link);
    bufferevent_setwatermark(stream, EV_READ, 0, CHANNEL_LINE_MAX);
    bufferevent_enable(stream, EV_READ | EV_WRITE);
    return link;
}

void link_send(struct link *link, json_t *message)
{
    AUTO_BUF struct buf line = BUF(CHANNEL_LINE_MAX);
    if (link && !link->finishing && json_add_line(&line, message) == 0)
        bufferevent_write(link->stream, line.data, line.len);
    json_decref(message);
}

void link_finish(struct link *link)
{
    link->finishing = true;
    on_written(link->stream, link);
}

void link_free(struct link *link)
{
    if (link)
        bufferevent_free(link->stream);
    free(link);
}
