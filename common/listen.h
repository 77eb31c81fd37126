/* Sockets, each close-on-exec. Those that listen do not block. These return -1 with errno. */
#pragma once

#include <netinet/in.h>

/* `type` is SOCK_STREAM or SOCK_DGRAM. `address` is IPv4, in host order. */
int listen_on(int type, uint32_t address, uint16_t port);
int listen_unix(const char *path);
/* The connect, and each later read or write, gives up after `patience_s`, unless that is 0. */
int connect_unix(int type, const char *path, int patience_s);
