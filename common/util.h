/* Allocation and scope-bound cleanup. Running out of memory ends the process: every caller fails closed. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define UNUSED __attribute__((unused))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* The exit status for stint's own failure, as env(1) and timeout(1) use it. */
#define EXIT_OWN_FAILURE 125
#define EXIT_USAGE 2

void free_pointer(void *pointer_to_pointer);
void free_wiped_pointer(void *pointer_to_pointer);
void close_fd(int *fd); /* Keeps errno, and leaves -1 behind. */

#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_WIPED CLEANUP(free_wiped_pointer)
#define AUTO_CLOSE CLEANUP(close_fd)

/* Hands ownership on, so that the variable's cleanup does nothing. */
#define TAKE(pointer) ((__typeof__(pointer))take_pointer(&(pointer)))
void *take_pointer(void *pointer_to_pointer);
int take_fd(int *fd);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t max) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0) __attribute__((returns_nonnull));

/* Erases a block from malloc, then frees it. */
void free_wiped(void *block);
/* realloc that leaves no copy behind, for libraries that handle secrets. */
void *realloc_wiped(void *block, size_t size);

/* Turns off core dumps, and tracing by other processes of the same user. */
int forbid_inspection(void);
