/* The service's side of TLS, and who a client's certificate says that it is. */
#pragma once

#include "broker/service/caller.h"
#include "common/error.h"

#include <openssl/ssl.h>

/* From service.tls. It may block, and may run on any thread. */
SSL_CTX *tls_server_new(const json_t *settings, struct error *error);
time_t tls_server_expiry(const SSL_CTX *context);

/*
 * A handshake proves only that the client has its certificate's key. This checks the certificate, against the
 * authorities and revocations of `context`, which may be newer than the connection.
 */
struct caller *tls_server_caller(const SSL_CTX *context, const SSL *ssl, struct error *error);
