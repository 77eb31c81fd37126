#include "common/util.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *checked(void *block)
{
    if (!block) {
        (void)fputs("stint: out of memory\n", stderr);
        _exit(EXIT_OWN_FAILURE);
    }
    return block;
}

void *take_pointer(void *pointer_to_pointer)
{
    void *value = NULL;
    memcpy(&value, pointer_to_pointer, sizeof(value));
    memset(pointer_to_pointer, 0, sizeof(value));
    return value;
}

int take_fd(int *fd)
{
    int value = *fd;
    *fd = -1;
    return value;
}

void free_pointer(void *pointer_to_pointer)
{
    free(take_pointer(pointer_to_pointer));
}

void free_wiped_pointer(void *pointer_to_pointer)
{
    free_wiped(take_pointer(pointer_to_pointer));
}

void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t max)
{
    return checked(strndup(text, max));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void free_wiped(void *block)
{
    if (block)
        explicit_bzero(block, malloc_usable_size(block));
    free(block);
}

void *realloc_wiped(void *block, size_t size)
{
    size_t old_size = block ? malloc_usable_size(block) : 0;
    if (block && size <= old_size)
        return block;
    void *moved = xreallocarray(NULL, size, 1);
    if (block)
        memcpy(moved, block, old_size);
    free_wiped(block);
    return moved;
}

int forbid_inspection(void)
{
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}
