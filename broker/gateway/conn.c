#include "broker/gateway/conn.h"

#include "broker/gateway/meter.h"

#include <errno.h>
#include <event2/bufferevent_ssl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define BULK_LEAST (4 * KIB)  /* After a smaller record, more is seldom waiting. */
#define BULK_MOST (104 * KIB) /* With a record more, this fits one of libevent's blocks of 128 KiB. */

const struct in6_addr loopback_v4 = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};

/* OpenSSL sends each record by itself. While several wait, the kernel is told to join them. */
static void join_records(UNUSED struct evbuffer *output, const struct evbuffer_cb_info *change, void *conn)
{
    size_t before = change->orig_size, now = before + change->n_added - change->n_deleted;
    int join = now > SSL3_RT_MAX_PLAIN_LENGTH;
    if (join ? before <= SSL3_RT_MAX_PLAIN_LENGTH : now == 0)
        (void)setsockopt(bufferevent_getfd(conn), IPPROTO_TCP, TCP_CORK, &join, sizeof(join));
}

void conn_send_in_bulk(struct bufferevent *conn)
{
    bufferevent_set_max_single_write(conn, 2 * CONN_FULL);
    evbuffer_add_cb(bufferevent_get_output(conn), join_records, conn);
}

struct bufferevent *conn_new(struct event_base *events, int fd)
{
    /* The ends have already chosen their packets' sizes; a second Nagle delay would only add latency. */
    int on = 1;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
    struct bufferevent *conn = bufferevent_socket_new(events, fd, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_set_max_single_write(conn, 2 * CONN_FULL);
    return conn;
}

void conn_close(struct bufferevent **conn)
{
    if (!*conn)
        return;
    meter_close(bufferevent_getfd(*conn));
    bufferevent_free(TAKE(*conn));
}

void conn_spoil(struct bufferevent *conn)
{
    struct linger at_once = {.l_onoff = 1};
    (void)setsockopt(bufferevent_getfd(conn), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

void conn_end(struct bufferevent *conn)
{
    SSL *ssl = bufferevent_openssl_get_ssl(conn);
    if (ssl && SSL_shutdown(ssl) < 0)
        ERR_clear_error();
    (void)shutdown(bufferevent_getfd(conn), SHUT_WR);
}

void conn_set_reading(struct bufferevent *conn, bool reading)
{
    bool now = bufferevent_get_enabled(conn) & EV_READ;
    if (reading && !now)
        bufferevent_enable(conn, EV_READ);
    else if (now && !reading)
        bufferevent_disable(conn, EV_READ);
}

/* Decrypts all of the bytes: what OpenSSL then keeps is part of a record, whose rest will wake the loop. */
static int decrypt(SSL *ssl, const char *bytes, size_t len, struct evbuffer *input)
{
    struct evbuffer_iovec space;
    BIO *socket = SSL_get_rbio(ssl), *memory = BIO_new_mem_buf(bytes, (int)len);
    size_t room = len + SSL3_RT_MAX_PLAIN_LENGTH;
    if (!memory || !BIO_up_ref(socket) || evbuffer_reserve_space(input, (ev_ssize_t)room, &space, 1) != 1)
        abort(); /* Out of memory. */
    BIO_set_mem_eof_return(memory, -1);
    SSL_set0_rbio(ssl, memory);
    int taken = 0;
    space.iov_len = 0;
    while ((taken = SSL_read(ssl, (char *)space.iov_base + space.iov_len, (int)(room - space.iov_len))) > 0)
        space.iov_len += (size_t)taken;
    int outcome = SSL_get_error(ssl, taken);
    SSL_set0_rbio(ssl, socket);
    ERR_clear_error();
    evbuffer_commit_space(input, &space, 1);
    return outcome == SSL_ERROR_WANT_READ ? 0 : -1;
}

void conn_read_on(struct bufferevent *conn)
{
    static char block[BULK_MOST];
    SSL *ssl = bufferevent_openssl_get_ssl(conn);
    int fd = bufferevent_getfd(conn);
    if (!ssl || conn_unread(conn) < BULK_LEAST || conn_unread(conn) >= CONN_FULL)
        return;
    ssize_t len = read(fd, block, sizeof(block));
    /* An end or a fault is left for libevent to find, so the socket must turn readable. */
    if (len > 0 && decrypt(ssl, block, (size_t)len, bufferevent_get_input(conn)) < 0)
        (void)shutdown(fd, SHUT_RD);
}

size_t conn_unread(struct bufferevent *conn)
{
    return evbuffer_get_length(bufferevent_get_input(conn));
}

size_t conn_unsent(struct bufferevent *conn)
{
    return evbuffer_get_length(bufferevent_get_output(conn));
}

const char *buffer_front(struct evbuffer *buffer, size_t *len)
{
    size_t first = evbuffer_get_contiguous_space(buffer);
    *len = first > 0 ? first : 1;
    return (const char *)evbuffer_pullup(buffer, (ev_ssize_t)*len);
}

void buffer_move(struct evbuffer *to, struct evbuffer *from)
{
    while (evbuffer_get_length(from) > 0) {
        size_t len = 0;
        const char *bytes = buffer_front(from, &len);
        if (len > SSL3_RT_MAX_PLAIN_LENGTH) {
            evbuffer_remove_buffer(from, to, len);
        } else {
            evbuffer_add(to, bytes, len);
            evbuffer_drain(from, len);
        }
    }
}

int socket_connect(int fd, const struct in6_addr *address, uint16_t port)
{
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address};
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&v4.sin_addr, &address->s6_addr[12], sizeof(v4.sin_addr));
    int status = IN6_IS_ADDR_V4MAPPED(address) ? connect(fd, (struct sockaddr *)&v4, sizeof(v4))
                                               : connect(fd, (struct sockaddr *)&v6, sizeof(v6));
    return status == 0 || errno == EINPROGRESS ? 0 : -1;
}

int socket_outcome(int fd)
{
    int outcome = 0;
    socklen_t len = sizeof(outcome);
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &outcome, &len) < 0 ? errno : outcome;
}

struct timeval interval(int ms)
{
    return (struct timeval){.tv_sec = ms / 1000, .tv_usec = (suseconds_t)(ms % 1000) * 1000};
}

void timer_start(struct event *timer, int ms)
{
    struct timeval wait = interval(ms);
    event_add(timer, &wait);
}
