/* Only the classifier and the decision see these addresses. Nothing here opens a socket. */
#include "broker/gateway/route.h"
#include "common/address.h"
#include "common/network.h"
#include "tests/unit/gateway/rules.h"

#include <arpa/inet.h>

static const char *const ipv4[] = {
    "169.254.169.254", "169.254.170.2", "169.254.170.23", "169.254.169.252", "169.254.0.23",
    "169.254.42.42",   "168.63.129.16", "192.0.0.192",    "100.100.100.200",
};

static const char *const ipv6[] = {
    "fd00:ec2::254", "fd00:ec2::23",      "fd20:ce::254",    "fd00:c1::a9fe:a9fe",
    "fd00:42::42",   "fd00:a9fe:a9fe::1", "fe80::a9fe:a9fe",
};

static const char *const names[] = {
    "instance-data",
    "instance-data.ec2.internal",
    "metadata",
    "metadata.google.internal",
    "METADATA.Google.Internal.",
    "metadata.azure.internal",
    "metadata.tencentyun.com",
    "api.metadata.cloud.ibm.com",
    "data-server",
    "metadata.platformequinix.com",
};

static enum denial find(const char *rules, const char *target, struct route *route)
{
    json_auto_t *network = network_of(rules);
    struct endpoint endpoint = endpoint_of(target);
    return route_find(network, &endpoint, route);
}

/* Counts the ways of leading to a host that the decision lets through. */
static int ways_to(const char *host)
{
    static const char allowed[] = "'allow': [{'pattern': 'a.example', 'rule': 'listed'}]";
    AUTO_FREE char *target = xasprintf("%s:80", host);
    AUTO_FREE char *listed = xasprintf("{'allow': [{'pattern': '%s', 'rule': 'listed'}]}", host);
    AUTO_FREE char *behind_proxy =
        xasprintf("{'allow': [{'pattern': '%s', 'rule': 'listed'}], 'proxy': {'http': 'p.example'}}", host);
    AUTO_FREE char *redirected = xasprintf("{%s, 'connect_to': {'a.example:80': '%s'}}", allowed, target);
    AUTO_FREE char *as_proxy = xasprintf("{%s, 'proxy': {'http': 'http://%s'}}", allowed, target);

    struct route route;
    return (find(listed, target, &route) == DENIAL_NONE) +
           (find(behind_proxy, target, &route) == DENIAL_NONE) +
           (find("{'allow_any': true}", target, &route) == DENIAL_NONE) +
           (find(redirected, "a.example:80", &route) == DENIAL_NONE) +
           (find(as_proxy, "a.example:80", &route) == DENIAL_NONE);
}

/* Counts the kinds of route whose hop may resolve to an address. */
static int routes_ending_at(const char *address)
{
    static const enum route_kind kinds[] = {ROUTE_DIRECT, ROUTE_HOST_PORT, ROUTE_REDIRECT, ROUTE_PROXY};
    struct route route = {.target = endpoint_of("a.example:80"), .rule = "listed"};
    struct endpoint found = endpoint_of(address);
    int count = 0;
    route.hop = route.target;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        route.kind = kinds[i];
        count += route_judge_address(&route, &found.address) == DENIAL_NONE;
    }
    return count;
}

static void PRINTF(1, 2) assert_unreachable(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *host = xvasprintf(format, args);
    va_end(args);

    struct endpoint endpoint = endpoint_of(host);
    ck_assert_msg(endpoint_is_metadata(&endpoint), "%s is not recognised", host);
    ck_assert_msg(ways_to(host) == 0, "a rule leads to %s", host);
    ck_assert_msg(!endpoint.is_address || routes_ending_at(host) == 0, "a name leads to %s", host);
}

START_TEST(an_ordinary_host_is_reachable_in_all_these_ways)
{
    ck_assert_int_eq(ways_to("192.0.2.1"), 5);
    ck_assert_int_eq(ways_to("[2001:db8::1]"), 5);
    ck_assert_int_eq(ways_to("metadata.example"), 5);
    ck_assert_int_eq(routes_ending_at("192.0.2.1"), 4);
}
END_TEST

START_TEST(an_ipv4_service_is_unreachable_in_every_spelling)
{
    uint32_t n = ntohl(inet_addr(ipv4[_i]));
    unsigned a = n >> 24, b = n >> 16 & 255, c = n >> 8 & 255, d = n & 255;
    assert_unreachable("%s", ipv4[_i]);
    assert_unreachable("%s.", ipv4[_i]);
    assert_unreachable("%u", n);
    assert_unreachable("0%o", n);
    assert_unreachable("0x%x", n);
    assert_unreachable("0X%X", n);
    assert_unreachable("%u.%u", a, n & 0xffffff);
    assert_unreachable("%u.%u.%u", a, b, n & 0xffff);
    assert_unreachable("0%o.0%o.00%o.000%o", a, b, c, d);
    assert_unreachable("0x%x.0x%x.0x%x.0x%x", a, b, c, d);
    assert_unreachable("0x%x.0%o.%u", a, b, n & 0xffff);
    assert_unreachable("[::ffff:%s]", ipv4[_i]);
    assert_unreachable("[0:0:0:0:0:FFFF:%X:%X]", n >> 16, n & 0xffff);
    assert_unreachable("[::ffff:0:%s]", ipv4[_i]);
    assert_unreachable("[::%s]", ipv4[_i]);
    assert_unreachable("[64:ff9b::%s]", ipv4[_i]);
    assert_unreachable("[2002:%x:%x::1]", n >> 16, n & 0xffff);
}
END_TEST

START_TEST(an_ipv6_service_is_unreachable_in_every_spelling)
{
    uint8_t b[16];
    ck_assert_int_eq(inet_pton(AF_INET6, ipv6[_i], b), 1);
    AUTO_BUF struct buf groups = BUF(64);
    for (size_t i = 0; i < 12; i += 2)
        buf_printf(&groups, "%02X%02X:", b[i], b[i + 1]);
    assert_unreachable("[%s]", ipv6[_i]);
    assert_unreachable("[%s%02X%02X:%02X%02X]", groups.data, b[12], b[13], b[14], b[15]);
    assert_unreachable("[%s%u.%u.%u.%u]", groups.data, b[12], b[13], b[14], b[15]);
}
END_TEST

START_TEST(a_service_is_unreachable_by_name)
{
    json_auto_t *network = network_of("{'allow_any': true}");
    struct endpoint name = endpoint_of(names[_i]);
    assert_unreachable("%s", names[_i]);
    ck_assert_int_eq(route_judge_name(network, &name), DENIAL_METADATA);
}
END_TEST

START_TEST(azure_arc_is_unreachable_on_loopback)
{
    static const char rules[] =
        "{'host_ports': [40342, 40343], 'allow': [{'pattern': '127.0.0.1:40342', 'rule': 'listed'}]}";
    struct route route;
    ck_assert_int_eq(find(rules, "localhost:40343", &route), DENIAL_NONE);
    ck_assert_int_eq(find(rules, "localhost:40342", &route), DENIAL_METADATA);
    ck_assert_int_eq(find(rules, "127.0.0.1:40342", &route), DENIAL_METADATA);

    route = (struct route){.kind = ROUTE_REDIRECT, .hop = endpoint_of("localhost:40342")};
    ck_assert_int_eq(route_judge_address(&route, &in6addr_loopback), DENIAL_METADATA);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_ordinary_host_is_reachable_in_all_these_ways);
    add_table_test(tests, an_ipv4_service_is_unreachable_in_every_spelling, ipv4);
    add_table_test(tests, an_ipv6_service_is_unreachable_in_every_spelling, ipv6);
    add_table_test(tests, a_service_is_unreachable_by_name, names);
    tcase_add_test(tests, azure_arc_is_unreachable_on_loopback);
}
