/*
 * The sandbox never holds the user's terminal. It gets one of its own, in a session of its own, and this
 * relays between the two. So it cannot type into the user's shell, read keys while it is in the background,
 * or signal the process group that started it.
 */
#pragma once

#include "common/error.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

/* One message, cut to its length. */
struct screen_event {
    unsigned short columns, rows; /* 0, unless it tells of a new size. */
    char shown[16 * KIB];
};

struct terminal {
    int input, output; /* The user's terminal, or -1 if there is none. */
    int master;        /* The sandbox's. */
    int copy;          /* Gets each `struct screen_event`, or is -1. Not owned. */
    struct termios modes;
    /* Whether keys go to the sandbox. In a pipeline they do not until it asks: they may be for a pager. */
    bool wanted;
    bool shared; /* Other programs of the pipeline write to it too. */
    bool raw;
    char typed[4096]; /* Not yet taken by the sandbox. */
    size_t typed_len;
};

void terminal_inspect(struct terminal *terminal);
/* In the sandbox: starts its session, and puts a new terminal where the user's was. Sets `master`. */
int terminal_replace(struct terminal *terminal, struct error *error);

/* Takes the keyboard if it is wanted and this is the foreground job. Returns whether to ask again soon. */
bool terminal_claim(struct terminal *terminal);
void terminal_release(struct terminal *terminal);
void terminal_copy_size(const struct terminal *terminal);

void terminal_watch(const struct terminal *terminal, struct pollfd *keyboard, struct pollfd *master);
/* Moves what is ready. Returns -1 once, when the user's terminal has hung up. */
int terminal_relay(struct terminal *terminal, const struct pollfd *keyboard, const struct pollfd *master);
/* Shows what the sandbox has written so far. */
void terminal_drain(struct terminal *terminal);
