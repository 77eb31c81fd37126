/* What kind of place an address leads to. Binary addresses are judged, never their spellings. */
#pragma once

#include "common/endpoint.h"

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_LOOPBACK,
    ADDRESS_METADATA, /* A cloud's metadata service, or link-local, where most of them live. */
    ADDRESS_UNUSABLE, /* Unspecified, multicast or reserved. */
};

/* IPv4 is given mapped into IPv6. Forms that embed an IPv4 address are judged by that address. */
enum address_class address_classify(const struct in6_addr *address, uint16_t port);

/* Whether an endpoint is a metadata service by its address or by its well-known name. */
bool endpoint_is_metadata(const struct endpoint *endpoint);
