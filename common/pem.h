/* Private keys as people store them. This reads only a key's armour and header; OpenSSL reads the key. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

/*
 * Rewrites an unencrypted RSA key, PKCS#1 or PKCS#8, as clean PEM. Its line ends may be CRLF, a literal \n,
 * or blanks. For any other key the error says what it is and how to convert it, and quotes none of it.
 */
int pem_tidy_rsa_key(const struct buf *stored, struct buf *pem, struct error *error);
