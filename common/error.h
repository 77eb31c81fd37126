/*
 * The one error convention: a function that can fail returns -1 (or NULL) and writes cause and remedy into
 * the caller's `struct error`. Whoever cannot pass it further up reports it, once.
 */
#pragma once

#include "common/util.h"

struct error {
    char text[1024];
};

/* Sets the message. An argument may be error->text itself, to add context. */
void error_set(struct error *error, const char *format, ...) PRINTF(2, 3);
/* The same, followed by ": " and the text of errno, which it keeps. */
void error_set_errno(struct error *error, const char *format, ...) PRINTF(2, 3);

/* Macros, so that compilers and analysers see the -1. */
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), -1)

/* Writes one line to stderr, prefixed "stint: ". Control characters in it are shown as escapes. */
void say(const char *format, ...) PRINTF(1, 2);
/* While a sign of progress stands behind the cursor, say() takes that off first. */
void say_over_line(bool on);
#define ERASE_SIGN "\033[K"
