/* Listening sockets: non-blocking and close-on-exec. These return -1 with errno. */
#pragma once

#include <netinet/in.h>

/* `type` is SOCK_STREAM or SOCK_DGRAM. `address` is IPv4, in host order. */
int listen_on(int type, uint32_t address, uint16_t port);
int listen_unix(const char *path);
