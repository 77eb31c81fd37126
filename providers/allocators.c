#include "providers/allocators.h"

#include "common/util.h"

#include <openssl/crypto.h>

static void *allocate(size_t size, UNUSED const char *file, UNUSED int line)
{
    return xmalloc(size);
}

static void *reallocate(void *block, size_t size, UNUSED const char *file, UNUSED int line)
{
    return realloc_wiped(block, size);
}

static void release(void *block, UNUSED const char *file, UNUSED int line)
{
    free_wiped(block);
}

void openssl_use_allocators(void)
{
    /* This is refused if a library's constructor has allocated already. OpenSSL erases its keys regardless.
     */
    (void)CRYPTO_set_mem_functions(allocate, reallocate, release);
}
