/* As much of the DNS wire format (RFC 1035) as it takes to answer one question. */
#pragma once

#include "common/endpoint.h"

#define DNS_PACKET_MAX 512

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_SERVER_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
};

struct dns_query {
    enum dns_code fault;     /* If it is not DNS_NO_ERROR, it is the answer, and no name was read. */
    char name[HOST_MAX + 1]; /* In lower case. A byte that no host name has is given as '?'. */
    bool wants_ipv4;
    bool wants_address; /* Of either family. */
    size_t echoed;      /* The length of the header and question. */
};

/* -1 for what deserves no answer. */
int dns_parse(const uint8_t *packet, size_t len, struct dns_query *query);
/* Turns the query's packet into its answer, and returns the new length. `address` may be NULL. */
size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query, enum dns_code code,
                  const struct in_addr *address);
