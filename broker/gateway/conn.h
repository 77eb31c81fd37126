/* Sockets, and the bufferevents on them, which this folder calls conns. */
#pragma once

#include "common/util.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <netinet/in.h>

/* Nothing more is read for a buffer that holds this much. */
#define CONN_FULL (64 * KIB)

/* Takes a connected socket. */
struct bufferevent *conn_new(struct event_base *events, int fd);
/* For a conn with TLS: fewer and larger packets, with no delay to the last byte. */
void conn_send_in_bulk(struct bufferevent *conn);
/* Accepts NULL, and leaves NULL behind. */
void conn_close(struct bufferevent **conn);
/* Makes closing a reset, so that the peer cannot take a broken stream for a whole one. */
void conn_spoil(struct bufferevent *conn);
/* Tells the peer that nothing more follows. Nothing may be unsent. */
void conn_end(struct bufferevent *conn);
/* Used instead of a read watermark, at which libevent 2.1 spins until the input is drained. */
void conn_set_reading(struct bufferevent *conn, bool reading);
/* For a read callback. libevent takes one TLS record in each turn of the loop; this takes those behind it. */
void conn_read_on(struct bufferevent *conn);
size_t conn_unread(struct bufferevent *conn);
size_t conn_unsent(struct bufferevent *conn);

/* The first bytes of a buffer that is not empty: as many as lie together, and at least one. */
const char *buffer_front(struct evbuffer *buffer, size_t *len);
/* Copies small blocks: handing those over would let a sender of single bytes pin 1 KiB with each. */
void buffer_move(struct evbuffer *to, struct evbuffer *from);

/* Starts to connect, and returns 0 or -1 with errno. The socket turns writable when the outcome is known. */
int socket_connect(int fd, const struct in6_addr *address, uint16_t port);
/* That outcome: 0 or an errno. */
int socket_outcome(int fd);

extern const struct in6_addr loopback_v4;

struct timeval interval(int ms);
void timer_start(struct event *timer, int ms);
