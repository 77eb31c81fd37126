/*
 * A host and port in their one normal form. Text is parsed once, here; whoever checks and whoever dials
 * both use the result, so they cannot disagree about what was meant.
 */
#pragma once

#include "common/util.h"

#include <netinet/in.h>

#define HOST_MAX 253
#define PORT_HTTP 80
#define PORT_HTTPS 443

struct endpoint {
    char host[HOST_MAX + 1]; /* Lower case, with no final dot; or an address as inet_ntop writes it. */
    uint16_t port;           /* 0 if none was given. */
    bool is_address;
    struct in6_addr address; /* If is_address. IPv4 is mapped into IPv6. */
};

struct endpoint_text {
    char text[HOST_MAX + sizeof("[]:65535")];
};

/*
 * Parses HOST, HOST:PORT, [V6] or [V6]:PORT. Every spelling of an IPv4 address that libc accepts (decimal,
 * octal, hex, short) counts as that address, never as a name.
 */
int endpoint_parse(const char *text, size_t len, struct endpoint *endpoint);
/* HOST:PORT, with brackets for IPv6. The port is left out if it is 0 or `implied_port`. */
struct endpoint_text endpoint_format(const struct endpoint *endpoint, uint16_t implied_port);

/* As `stint allow` takes it, which for the web's ports is the host alone. */
struct endpoint_text endpoint_format_pattern(const struct endpoint *endpoint);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* A pattern is an endpoint whose name may start with "*.", for one or more labels: never the apex. */
int endpoint_pattern_parse(const char *text, struct endpoint *pattern);
/*
 * Whether everything that `inner` stands for lies within `pattern`. `inner` may be a pattern too.
 * No port stands for 443 and 80.
 */
bool endpoint_pattern_covers(const struct endpoint *pattern, const struct endpoint *inner);

/* Parses "http(s)://HOST[:PORT]" at the start of a URL, and gives what follows: "" or "/...". */
int endpoint_from_url(const char *url, struct endpoint *endpoint, const char **path);
