/* A client certificate as claims, so that one kind of `who` serves for tokens and certificates. */
#pragma once

#include "common/json.h"

#include <openssl/x509.h>

/*
 * {iss, sub, serial, sha256}, and the lists cn, o, ou, uri, dns and email where it has such names. "sub" is
 * its first URI, or else its first common name, DNS name or address. NULL if a name is not plain text.
 */
json_t *certificate_claims(const X509 *certificate);
