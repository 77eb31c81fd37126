/* The sandbox's DNS server. It answers from the rules alone and asks nobody, so a query carries nothing out.
 */
#pragma once

#include "broker/gateway/gateway.h"

/* Serves a UDP socket for the rest of the run. */
void resolver_start(struct gateway *gateway, int fd);
