/*
 * Loads a library only when the policy needs it. List its functions in a macro FUNCTIONS(each), declare
 * `struct { FUNCTIONS(LIBRARY_MEMBER) } lib`, and after opening it as `library` write
 * FUNCTIONS(LIBRARY_FIND).
 */
#pragma once

#include <stdbool.h>

#define LIBRARY_MEMBER(function) __typeof__(function) *(function);
#define LIBRARY_FIND(function) library_find(&library, #function, &lib.function);

struct library {
    void *handle;
    bool whole; /* It is loaded, and had every function that was looked for. */
};

struct library library_open(const char *name);
/* `slot` is the address of a pointer to a function. */
void library_find(struct library *library, const char *name, void *slot);
