/* OpenSSL's contexts, and turning a plain conn into one with TLS. Only HTTP/1.1 is offered on either side. */
#pragma once

#include "broker/gateway/conn.h"
#include "broker/gateway/gateway.h"
#include "common/endpoint.h"
#include "common/error.h"

#include <openssl/ssl.h>

/* Reads OpenSSL's configuration and the network's "roots", so it must come before confinement. */
struct tls *tls_new(const json_t *network, struct error *error);

/* A context that serves `host` alone, from the broker's {key, certificate}. NULL if they are not usable. */
SSL_CTX *tls_context_for(const struct endpoint *host, const json_t *pem);

/* Each replaces the conn, which has nothing unsent. BEV_EVENT_CONNECTED tells of a finished handshake. */
void tls_accept(SSL_CTX *context, struct bufferevent **conn);
void tls_connect(struct tls *tls, const struct endpoint *target, struct bufferevent **conn);

/* Why a handshake failed. */
const char *tls_failure(struct bufferevent *conn);
/* Whether that was because the client named another host, or none. */
bool tls_was_misnamed(struct bufferevent *conn);
