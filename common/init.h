/*
 * How the launcher starts the sandbox's first process: as `stint-init MODE COMMAND...`, with an empty
 * environment and these descriptors.
 */
#pragma once

#include "common/wire.h"

#define INIT_FD_CONTROL 3     /* SOCK_SEQPACKET, carrying `struct init_message`. */
#define INIT_FD_ENVIRONMENT 4 /* The command's variables, each ended by a NUL. */
#define INIT_FD_OPENER 5      /* See common/channel.h. */
#define INIT_FD_COUNT 6

#define INIT_ENVIRONMENT_MAX (4 * MIB)

/* Whether the command starts out as the foreground job of the sandbox's terminal. */
#define INIT_MODE_FOREGROUND "--foreground"
#define INIT_MODE_BACKGROUND "--background"

/* The program behind the clouds' hooks, which only a run with such a loan has inside. */
#define CREDENTIAL_PROGRAM "stint-credential"
#define INSIDE_CREDENTIAL INSIDE_BIN "/" CREDENTIAL_PROGRAM
/* If the command has this variable, init listens on that port, and at first use has the program serve it. */
#define INIT_CREDENTIAL_PORT "STINT_CREDENTIAL_PORT"
#define INIT_CREDENTIAL_SERVE "--serve"
#define INIT_PATH_AWS "/aws"
#define INIT_PATH_AZURE "/azure"
/* If it has this one, the program first writes a token file for each provider that it names. */
#define INIT_TOKEN_FILES "STINT_TOKEN_FILES"
#define INIT_CREDENTIAL_KEEP "--keep-files"
#define INSIDE_TOKENS INSIDE_FOLDER "/tokens"

enum init_message_kind {
    /* To init. `value` is a signal. */
    INIT_SIGNAL_COMMAND,
    INIT_SIGNAL_JOB,
    INIT_GIVE_TERMINAL,
    /* From init. */
    INIT_STOPPED, /* By the signal in `value`. */
    INIT_EXITED,  /* With the wait status in `value`. Every other process of the sandbox has ended. */
};

struct init_message {
    int kind;
    int value;
};
