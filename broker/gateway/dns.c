#include "broker/gateway/dns.h"

#include "common/text.h"

#include <string.h>

#define HEADER_LEN 12
#define LABEL_MAX 63
#define TYPE_A 1
#define TYPE_AAAA 28
#define CLASS_INTERNET 1
#define TTL_S 60

/* Offsets in the header. */
#define AT_FLAGS 2
#define AT_CODE 3
#define AT_QUESTIONS 4
#define AT_ANSWERS 6

#define FLAG_REPLY 0x80
#define FLAG_OPCODE 0x78
#define FLAG_AUTHORITATIVE 0x04
#define FLAG_RECURSION_DESIRED 0x01
#define CODE_RECURSION_AVAILABLE 0x80

static unsigned read_16(const uint8_t *at)
{
    return (unsigned)at[0] << 8 | at[1];
}

/* Returns where the name ends, or 0. A first name has nothing to point back to, so pointers are refused. */
static size_t read_name(const uint8_t *packet, size_t len, char name[HOST_MAX + 1])
{
    size_t at = HEADER_LEN;
    size_t used = 0;
    while (at < len && packet[at] != 0) {
        size_t label = packet[at++];
        if (label > LABEL_MAX || label > len - at || used + (used > 0) + label > HOST_MAX)
            return 0;
        if (used > 0)
            name[used++] = '.';
        for (size_t end = at + label; at < end; at++)
            name[used++] = (char)(packet[at] && strchr(TEXT_ALNUM "-_", packet[at]) ? packet[at] : '?');
    }
    name[used] = '\0';
    text_lower(name);
    return at < len ? at + 1 : 0;
}

int dns_parse(const uint8_t *packet, size_t len, struct dns_query *query)
{
    if (len < HEADER_LEN || packet[AT_FLAGS] & FLAG_REPLY)
        return -1;

    *query = (struct dns_query){.echoed = HEADER_LEN};
    size_t end = read_name(packet, len, query->name);
    if (packet[AT_FLAGS] & FLAG_OPCODE) {
        query->fault = DNS_NOT_IMPLEMENTED;
    } else if (read_16(packet + AT_QUESTIONS) != 1 || end == 0 || len - end < 4) {
        query->fault = DNS_FORMAT_ERROR;
    } else {
        unsigned type = read_16(packet + end + 2) == CLASS_INTERNET ? read_16(packet + end) : 0;
        query->wants_ipv4 = type == TYPE_A;
        query->wants_address = type == TYPE_A || type == TYPE_AAAA;
        query->echoed = end + 4;
    }
    return 0;
}

size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query, enum dns_code code,
                  const struct in_addr *address)
{
    /* A pointer to the question's name, then type, class, lifetime and length. */
    static const uint8_t record[] = {0xc0, HEADER_LEN, 0, TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, TTL_S, 0, 4};

    packet[AT_FLAGS] &= FLAG_OPCODE | FLAG_RECURSION_DESIRED;
    packet[AT_FLAGS] |= FLAG_REPLY | FLAG_AUTHORITATIVE;
    packet[AT_CODE] = (uint8_t)(CODE_RECURSION_AVAILABLE | code);
    memset(packet + AT_QUESTIONS, 0, HEADER_LEN - AT_QUESTIONS);
    packet[AT_QUESTIONS + 1] = query->echoed > HEADER_LEN;
    if (!address)
        return query->echoed;

    packet[AT_ANSWERS + 1] = 1;
    memcpy(packet + query->echoed, record, sizeof(record));
    memcpy(packet + query->echoed + sizeof(record), address, sizeof(*address));
    return query->echoed + sizeof(record) + sizeof(*address);
}
