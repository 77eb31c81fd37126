/*
 * Trusted certificates that are parsed only when a chain names them. OpenSSL 3.0 takes about 70 ms to load a
 * system's bundle, which a run's first connection would wait for, in the broker and again in the gateway.
 */
#pragma once

#include "common/buf.h"

#include <openssl/x509.h>

#define ROOTS_MAX (16 * MIB)

/* Makes `store` trust the certificates in `pem`, and skips anything else there. It opens no file. */
void roots_add(X509_STORE *store, const struct buf *pem);
