/* What the parts of the gateway share. There is one thread, and nothing in it waits except the event loop. */
#pragma once

#include "common/json.h"

#include <event2/event.h>

/* How long the gateway waits, in milliseconds. docs/network.md lists the values. */
struct patience {
    int head;   /* For a request's whole head, from its first byte. */
    int idle;   /* For a next request, or for more of a request's body. */
    int quiet;  /* For any progress in a reply, or in a stream that one side has ended. */
    int dial;   /* For a connection, with its lookup and its upstream proxy. */
    int linger; /* For a client to hang up after its last reply. */
};

struct gateway {
    struct event_base *events;
    json_t *network; /* Only ever added to, so a rule's name stays valid. */
    const char *owner;
    const json_t *confirm; /* See common/channel.h. */
    bool unattended;
    struct patience patience;
    size_t clients;
    size_t clients_max;

    struct channel *channel;
    struct lookups *lookups;
    struct names *names;
    struct opener *opener;
    struct records *records;
    json_t *direct_ports; /* The ports that have a direct listener. */

    /* For judged hosts. */
    struct tls *tls;
    json_t *loans;     /* See common/channel.h. */
    json_t *nodes;     /* See broker/forge/graphql_rules.h. */
    json_t *transfers; /* The LFS transfers that forges have named. */
    size_t held;       /* Bytes of bodies that wait in memory. */
};
