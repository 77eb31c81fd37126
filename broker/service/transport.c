#include "broker/service/transport.h"

#include <errno.h>
#include <openssl/err.h>
#include <sys/socket.h>

struct transport transport_open(int fd, SSL_CTX *context)
{
    if (!context)
        return (struct transport){.fd = fd};
    SSL *ssl = SSL_new(context);
    if (!ssl || SSL_set_fd(ssl, fd) != 1)
        abort(); /* Out of memory. */
    SSL_set_accept_state(ssl);
    return (struct transport){.fd = fd, .ssl = ssl};
}

static ssize_t tls_outcome(const SSL *ssl, int result)
{
    if (result > 0)
        return result;
    int fault = SSL_get_error(ssl, result);
    if (fault == SSL_ERROR_WANT_READ || fault == SSL_ERROR_WANT_WRITE)
        return fault == SSL_ERROR_WANT_READ ? TRANSPORT_AWAIT_READ : TRANSPORT_AWAIT_WRITE;
    ERR_clear_error();
    return TRANSPORT_ENDED;
}

static ssize_t plain_outcome(ssize_t result, ssize_t awaited)
{
    return result > 0 ? result : result < 0 && errno == EAGAIN ? awaited : TRANSPORT_ENDED;
}

/* SSL_get_error would take what other code has left in the thread's queue for this connection's fault. */
static SSL *with_no_errors(SSL *ssl)
{
    if (ERR_peek_error() != 0)
        ERR_clear_error();
    return ssl;
}

ssize_t transport_read(struct transport *transport, void *bytes, size_t size)
{
    return transport->ssl
               ? tls_outcome(transport->ssl, SSL_read(with_no_errors(transport->ssl), bytes, (int)size))
               : plain_outcome(recv(transport->fd, bytes, size, 0), TRANSPORT_AWAIT_READ);
}

ssize_t transport_write(struct transport *transport, const void *bytes, size_t len)
{
    return transport->ssl
               ? tls_outcome(transport->ssl, SSL_write(with_no_errors(transport->ssl), bytes, (int)len))
               : plain_outcome(send(transport->fd, bytes, len, MSG_NOSIGNAL), TRANSPORT_AWAIT_WRITE);
}

bool transport_has_unread(const struct transport *transport)
{
    return transport->ssl && SSL_has_pending(transport->ssl);
}

void transport_finish(struct transport *transport)
{
    if (transport->ssl && SSL_shutdown(transport->ssl) < 0)
        ERR_clear_error();
    SSL_free(TAKE(transport->ssl));
    (void)shutdown(transport->fd, SHUT_WR);
}

void transport_close(struct transport *transport)
{
    SSL_free(TAKE(transport->ssl));
    close_fd(&transport->fd);
}
