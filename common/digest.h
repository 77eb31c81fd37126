/* SHA-256, in hex. */
#pragma once

#include <stddef.h>

struct digest {
    char hex[65];
};

struct digest digest_of(const void *bytes, size_t len);
