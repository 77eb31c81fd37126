/* Bytes over one non-blocking socket, with TLS unless a proxy has ended it. */
#pragma once

#include "common/util.h"

#include <openssl/ssl.h>

struct transport {
    int fd;
    SSL *ssl;
};

/* Below zero, these are what a read or a write returns in place of a length. */
enum {
    TRANSPORT_ENDED = -1,
    TRANSPORT_AWAIT_READ = -2,
    TRANSPORT_AWAIT_WRITE = -3,
};

/* Takes over `fd`. Only a NULL `context` makes it plain. The first reads carry out the handshake. */
struct transport transport_open(int fd, SSL_CTX *context);
ssize_t transport_read(struct transport *transport, void *bytes, size_t size);
ssize_t transport_write(struct transport *transport, const void *bytes, size_t len);
/* Whether bytes have been taken from the socket and not yet read, so that no event will tell of them. */
bool transport_has_unread(const struct transport *transport);
/* Tells the peer that nothing more follows. From then on, reads give whatever arrives, as it is. */
void transport_finish(struct transport *transport);
void transport_close(struct transport *transport);
