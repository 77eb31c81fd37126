/* The standing broker's socket, and which grants it can serve. */
#pragma once

#include "common/error.h"
#include "common/json.h"
#include "common/wire.h"

#include <sys/stat.h>

#define OPTION_SOCKET                                                                                        \
    {                                                                                                        \
        "socket", "PATH", "the broker's socket; by default $XDG_RUNTIME_DIR/stint/" STANDING_SOCKET          \
    }
#define NOTHING_STANDS                                                                                       \
    "no grant can be served. Without a sandbox's gateway, stint can only hand out the real token, which no " \
    "push rule binds; to accept that, add \"deliver: token\" to a grant. `stint init github` writes a "      \
    "first one"

struct standing_socket {
    int fd;
    char *path;
    bool made; /* By this process, and not by a service manager. */
    struct stat identity;
};

/* Whether a forge's grant can be served with no gateway. */
bool grant_may_stand(const json_t *grant);

/* From --socket, or else the usual one. */
char *standing_socket_path(const json_t *options);
/*
 * Takes the socket that a service manager has passed, or else makes one. `shared` lets other users connect,
 * for the broker to judge.
 */
int standing_socket_open(struct standing_socket *socket, const json_t *options, bool shared,
                         struct error *error);
/* Removes it, if this process made it. */
void standing_socket_stop(struct standing_socket *socket);
void standing_socket_close(struct standing_socket *socket);
