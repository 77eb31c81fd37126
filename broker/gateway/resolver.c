#include "broker/gateway/resolver.h"

#include "broker/gateway/dns.h"
#include "broker/gateway/names.h"
#include "broker/gateway/route.h"
#include "common/text.h"

#include <string.h>
#include <sys/socket.h>

static enum denial judge(const struct gateway *gateway, const struct dns_query *query)
{
    struct endpoint name;
    if (endpoint_parse(query->name, strlen(query->name), &name) < 0 || name.is_address)
        return DENIAL_UNUSABLE;
    enum denial denial = route_judge_name(gateway->network, &name);
    /* Allowing the name would not get a query of another type its answer. */
    return denial == DENIAL_UNLISTED && !query->wants_address ? DENIAL_UNUSABLE : denial;
}

static size_t answer(struct gateway *gateway, uint8_t *packet, const struct dns_query *query)
{
    if (query->fault != DNS_NO_ERROR)
        return dns_answer(packet, query, query->fault, NULL);

    struct in_addr address = {htonl(INADDR_LOOPBACK)};
    if (text_equal(query->name, "localhost"))
        return dns_answer(packet, query, DNS_NO_ERROR, query->wants_ipv4 ? &address : NULL);

    enum denial denial = judge(gateway, query);
    if (denial != DENIAL_NONE) {
        deny_name(gateway, query->name, denial);
        return dns_answer(packet, query, DNS_NO_SUCH_NAME, NULL);
    }
    if (!query->wants_ipv4)
        return dns_answer(packet, query, DNS_NO_ERROR, NULL);
    if (names_address(gateway->names, query->name, &address) < 0)
        return dns_answer(packet, query, DNS_SERVER_FAILURE, NULL);
    return dns_answer(packet, query, DNS_NO_ERROR, &address);
}

static void on_packet(int fd, UNUSED short what, void *gateway)
{
    uint8_t packet[DNS_PACKET_MAX];
    struct sockaddr_storage sender;
    socklen_t sender_len = sizeof(sender);
    struct dns_query query;
    ssize_t len = recvfrom(fd, packet, sizeof(packet), 0, (struct sockaddr *)&sender, &sender_len);
    if (len >= 0 && dns_parse(packet, (size_t)len, &query) == 0)
        (void)sendto(fd, packet, answer(gateway, packet, &query), 0, (struct sockaddr *)&sender, sender_len);
}

void resolver_start(struct gateway *gateway, int fd)
{
    event_add(event_new(gateway->events, fd, EV_READ | EV_PERSIST, on_packet, gateway), NULL);
}
