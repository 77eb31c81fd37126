/* Gives each name an address of its own on the sandbox's loopback, so that an address tells the name. */
#pragma once

#include "common/endpoint.h"

#define NAMES_MAX 16384

struct names *names_new(void);
void names_free(struct names *names);
/* -1 if the table is full. No address is ever reused: a client that kept it would reach another host. */
int names_address(struct names *names, const char *name, struct in_addr *address);
/* The name that has this address, or NULL. */
const char *names_find(const struct names *names, struct in_addr address);
