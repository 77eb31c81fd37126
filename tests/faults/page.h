/*
 * libinject.so, which tests load into the real programs by LD_PRELOAD. A test steers it through a file that
 * all of them map, named by INJECT_PAGE. injector.py has the same layout.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define PAGE_VARIABLE "INJECT_PAGE"
#define PAGE_PIDS 32

enum role {
    ROLE_STINT,
    ROLE_BROKER,
    ROLE_GATEWAY,
    ROLE_HELPER,
    ROLE_OTHER
};

/* Each has its own kind of step, and strikes at one of them. */
enum fault {
    FAULT_NONE,
    FAULT_ALLOCATION, /* Any but OpenSSL's. */
    FAULT_OPENSSL,
    FAULT_WRITE,  /* A call that changes a file or sends something fails, once. */
    FAULT_DISK,   /* A write to a file is cut short, and no file grows from then on. */
    FAULT_PAUSE,  /* Before such a call as FAULT_WRITE's, wait for the test to disarm the fault. */
    FAULT_RESET,  /* A TCP connection breaks in place of a read. */
    FAULT_GARBLE, /* A read from one has a wrong bit. */
};

struct page {
    _Atomic int64_t fault, roles, at; /* `roles` has a bit for each. Steps count from 1. */
    _Atomic int64_t steps, struck, crashed;
    _Atomic int64_t wall_s, elapsed_s; /* Added to the clocks. */
    _Atomic int64_t pid_count, pids[PAGE_PIDS];
    /* While `measuring`, each process lowers these to what it holds, at each write. */
    _Atomic int64_t measuring, least_bytes[ROLE_OTHER], least_fds[ROLE_OTHER];
};

extern struct page *page;

/* Counts a step of this kind, and tells whether the fault strikes at it. */
bool page_strikes(enum fault fault);
void page_measure(void);
/* The variables with which a program that is given none loads the library too. */
char *const *page_environment(void);
