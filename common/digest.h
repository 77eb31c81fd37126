/* SHA-256, in hex. */
#pragma once

#include <stddef.h>

struct digest {
    char hex[65];
};

struct digest digest_of(const void *bytes, size_t len);
struct digest digest_of_text(const char *text);

/* The checksum that ends git's files: SHA-1 if `sum_len` is 20, else SHA-256. */
void digest_for_git(const void *bytes, size_t len, unsigned char *sum, size_t sum_len);
