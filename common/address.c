#include "common/address.h"

#include "common/text.h"

#include <string.h>

#define AZURE_ARC_PORT 40342 /* A metadata service on loopback. */

struct range {
    uint8_t prefix[16];
    unsigned bits;
    enum address_class class;
};

/* The first match counts, so single addresses come before the private ranges that hold them. */
static const struct range v4_ranges[] = {
    {{169, 254}, 16, ADDRESS_METADATA},
    {{168, 63, 129, 16}, 32, ADDRESS_METADATA},   /* Azure WireServer */
    {{192, 0, 0, 192}, 32, ADDRESS_METADATA},     /* Oracle */
    {{100, 100, 100, 200}, 32, ADDRESS_METADATA}, /* Alibaba */
    {{127}, 8, ADDRESS_LOOPBACK},
    {{0}, 8, ADDRESS_UNUSABLE},
    {{224}, 3, ADDRESS_UNUSABLE},
    {{10}, 8, ADDRESS_PRIVATE},
    {{100, 64}, 10, ADDRESS_PRIVATE},
    {{172, 16}, 12, ADDRESS_PRIVATE},
    {{192, 0, 0}, 24, ADDRESS_PRIVATE},
    {{192, 168}, 16, ADDRESS_PRIVATE},
    {{198, 18}, 15, ADDRESS_PRIVATE},
};

static const struct range v6_ranges[] = {
    {{0}, 128, ADDRESS_UNUSABLE},
    {{[15] = 1}, 128, ADDRESS_LOOPBACK},
    {{0xfd, 0x00, 0x0e, 0xc2}, 32, ADDRESS_METADATA},                                 /* AWS */
    {{0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}, 128, ADDRESS_METADATA},             /* Google */
    {{0xfd, 0x00, 0x00, 0xc1, [12] = 0xa9, 0xfe, 0xa9, 0xfe}, 128, ADDRESS_METADATA}, /* Oracle */
    {{0xfd, 0x00, 0x00, 0x42, [15] = 0x42}, 128, ADDRESS_METADATA},                   /* Scaleway */
    {{0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe, [15] = 1}, 128, ADDRESS_METADATA},          /* Akamai */
    {{0xfe, 0x80}, 10, ADDRESS_METADATA},
    {{0x20, 0x01, 0x00, 0x00}, 32, ADDRESS_UNUSABLE}, /* Teredo hides an IPv4 address. */
    {{0x00, 0x64, 0xff, 0x9b, 0x00, 0x01},
     48,
     ADDRESS_UNUSABLE}, /* So does local NAT64, at no fixed place. */
    {{0xff}, 8, ADDRESS_UNUSABLE},
    {{0xfc}, 7, ADDRESS_PRIVATE},
    {{0xfe, 0xc0}, 10, ADDRESS_PRIVATE},
};

/* Prefixes that an IPv4 address follows: mapped, translated, compatible, NAT64 and 6to4. */
static const struct range wrappers[] = {
    {.prefix = {[10] = 0xff, 0xff}, .bits = 96},
    {.prefix = {[8] = 0xff, 0xff}, .bits = 96},
    {.prefix = {0}, .bits = 96},
    {.prefix = {0x00, 0x64, 0xff, 0x9b}, .bits = 96},
    {.prefix = {0x20, 0x02}, .bits = 16},
};

static const char *const metadata_names[] = {
    "metadata",
    "metadata.google.internal",
    "metadata.goog",
    "metadata.azure.internal",
    "metadata.tencentyun.com",
    "metadata.platformequinix.com",
    "metadata.packet.net",
    "api.metadata.cloud.ibm.com",
    "instance-data",
    "instance-data.*.internal",
    "data-server",
    NULL,
};

static const struct range *find(const uint8_t *bytes, const struct range *ranges, size_t count)
{
    for (const struct range *range = ranges; range < ranges + count; range++) {
        size_t whole = range->bits / 8;
        unsigned rest = range->bits % 8;
        if (memcmp(bytes, range->prefix, whole) == 0 &&
            (rest == 0 || (bytes[whole] ^ range->prefix[whole]) >> (8 - rest) == 0))
            return range;
    }
    return NULL;
}

enum address_class address_classify(const struct in6_addr *address, uint16_t port)
{
    const struct range *range = find(address->s6_addr, v6_ranges, ARRAY_SIZE(v6_ranges));
    const struct range *wrapper = range ? NULL : find(address->s6_addr, wrappers, ARRAY_SIZE(wrappers));
    if (wrapper)
        range = find(address->s6_addr + wrapper->bits / 8, v4_ranges, ARRAY_SIZE(v4_ranges));
    if (!range)
        return ADDRESS_PUBLIC;
    return range->class == ADDRESS_LOOPBACK && port == AZURE_ARC_PORT ? ADDRESS_METADATA : range->class;
}

bool endpoint_is_metadata(const struct endpoint *endpoint)
{
    if (endpoint->is_address)
        return address_classify(&endpoint->address, endpoint->port) == ADDRESS_METADATA;
    return text_matches_any(endpoint->host, metadata_names);
}
