#include "broker/gateway/race.h"
#include "broker/gateway/route.h"
#include "common/network.h"
#include "tests/unit/gateway/rules.h"

#define LISTED(pattern) "'allow': [{'pattern': '" pattern "', 'rule': 'listed'}]"
#define ANY "'allow_any': true"
#define PROXY "'proxy': {'http': 'http://plain.example:1', 'https': 'http://u:p@secure.example:2'}"

/* `address` is what the hop turns out to be. */
static const struct {
    const char *rules;
    const char *target;
    const char *address;
    enum denial denial;
} decisions[] = {
    {"{}", "a.example:443", "192.0.2.1", DENIAL_UNLISTED},
    {"{'allow': []}", "a.example:443", "192.0.2.1", DENIAL_UNLISTED},
    {"{" LISTED("") "}", "a.example:443", "192.0.2.1", DENIAL_UNLISTED},
    {"{" LISTED("*") "}", "a.example:443", "192.0.2.1", DENIAL_UNLISTED},
    {"{'allow_any': 'false'}", "a.example:443", "192.0.2.1", DENIAL_UNLISTED},

    {"{" LISTED("a.example") "}", "a.example:443", "192.0.2.1", DENIAL_NONE},
    {"{" LISTED("a.example") "}", "a.example:443", "10.0.0.1", DENIAL_NONE},
    {"{" LISTED("a.example") "}", "a.example:443", "127.0.0.1", DENIAL_LOOPBACK},
    {"{" LISTED("a.example") "}", "a.example:443", "[::1]", DENIAL_LOOPBACK},
    {"{" LISTED("a.example") "}", "a.example:443", "0.0.0.0", DENIAL_UNUSABLE},
    {"{" LISTED("a.example") "}", "192.0.2.1:443", "192.0.2.1", DENIAL_UNLISTED},
    {"{" LISTED("127.0.0.1:81") "}", "127.1:81", "127.0.0.1", DENIAL_NONE},
    {"{" LISTED("127.0.0.1:81") "}", "127.0.0.1:82", "127.0.0.1", DENIAL_LOOPBACK},
    {"{" LISTED("0.0.0.0") ", " PROXY "}", "0.0.0.0:443", "192.0.2.1", DENIAL_UNUSABLE},

    {"{" ANY "}", "a.example:443", "192.0.2.1", DENIAL_NONE},
    {"{" ANY "}", "a.example:22", "192.0.2.1", DENIAL_UNLISTED},
    {"{" ANY "}", "a.example:443", "10.0.0.1", DENIAL_NOT_PUBLIC},
    {"{" ANY "}", "a.example:443", "[fd00::1]", DENIAL_NOT_PUBLIC},
    {"{" ANY "}", "a.example:443", "127.0.0.1", DENIAL_LOOPBACK},
    {"{" ANY "}", "10.0.0.1:443", "10.0.0.1", DENIAL_UNLISTED},
    {"{" ANY ", " PROXY "}", "a.example:443", "127.0.0.1", DENIAL_NONE},
    {"{" ANY ", " PROXY "}", "localhost:443", "127.0.0.1", DENIAL_LOOPBACK},
    {"{" ANY ", 'proxy': {'https': 'socks5://p.example'}}", "a.example:443", "192.0.2.1", DENIAL_UNUSABLE},

    {"{'connect_to': {'a.example:443': '127.0.0.1:1'}}", "a.example:443", "127.0.0.1", DENIAL_UNLISTED},
    {"{" ANY ", 'connect_to': {'a.example:443': '127.0.0.1:1'}}", "a.example:443", "127.0.0.1", DENIAL_NONE},

    {"{'host_ports': [81]}", "localhost:81", "127.0.0.1", DENIAL_NONE},
    {"{'host_ports': [81]}", "[::1]:81", "[::1]", DENIAL_NONE},
    {"{'host_ports': [81]}", "localhost:82", "127.0.0.1", DENIAL_LOOPBACK},
    {"{'host_ports': [81]}", "127.0.0.2:81", "127.0.0.2", DENIAL_UNLISTED},
    {"{'host_ports': [81]}", "a.example:81", "127.0.0.1", DENIAL_UNLISTED},
};

START_TEST(a_connection_needs_a_rule_and_an_address_that_the_rule_may_reach)
{
    json_auto_t *network = network_of(decisions[_i].rules);
    struct endpoint target = endpoint_of(decisions[_i].target);
    struct endpoint found = endpoint_of(decisions[_i].address);
    struct route route;
    enum denial denial = route_find(network, &target, &route);
    if (denial == DENIAL_NONE)
        denial = route_judge_address(&route, &found.address);
    ck_assert_int_eq(denial, decisions[_i].denial);
}
END_TEST

static const struct {
    const char *no_proxy;
    const char *target;
    const char *hop;
} hops[] = {
    {"", "a.example:443", "secure.example:2"},
    {"", "a.example:80", "plain.example:1"},
    {"", "moved.example:443", "192.0.2.9:443"},
    {"*", "a.example:443", "a.example:443"},
    {"b.example, A.example", "a.example:443", "a.example:443"},
    {".a.example", "b.a.example:443", "b.a.example:443"},
    {"a.example", "nota.example:443", "secure.example:2"},
    {"a.example:80", "a.example:443", "secure.example:2"},
    {"192.0.2.0/25", "192.0.2.127:443", "192.0.2.127:443"},
    {"192.0.2.0/25", "192.0.2.128:443", "secure.example:2"},
    {"2001:db8::/32", "[2001:db8::1]:443", "[2001:db8::1]:443"},
};

START_TEST(the_upstream_proxy_is_the_hop_unless_something_says_otherwise)
{
    json_auto_t *network =
        network_of("{" ANY ", " PROXY ", 'connect_to': {'moved.example:443': '192.0.2.9'}}");
    json_object_set_new(network, "no_proxy", json_string(hops[_i].no_proxy));
    struct endpoint target = endpoint_of(hops[_i].target);
    struct route route;
    ck_assert_int_eq(route_find(network, &target, &route), DENIAL_NONE);
    struct endpoint_text hop = endpoint_format(&route.hop, 0);
    ck_assert_str_eq(hop.text, hops[_i].hop);
}
END_TEST

START_TEST(a_name_resolves_if_any_port_of_it_is_allowed)
{
    json_auto_t *network = network_of("{" LISTED("*.a.example:5432") "}");
    struct endpoint below = endpoint_of("db.a.example");
    struct endpoint apex = endpoint_of("a.example");
    ck_assert_int_eq(route_judge_name(network, &below), DENIAL_NONE);
    ck_assert_int_eq(route_judge_name(network, &apex), DENIAL_UNLISTED);
}
END_TEST

START_TEST(families_take_turns_and_neither_crowds_out_the_other)
{
    static const char *const given[] = {"[2001:db8::1]", "[2001:db8::2]", "[2001:db8::3]", "[2001:db8::4]",
                                        "[2001:db8::5]", "192.0.2.1",     "192.0.2.2"};
    static const size_t order[] = {0, 5, 1, 6, 2, 3};
    struct addresses addresses = {0};
    for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
        struct endpoint endpoint = endpoint_of(given[i]);
        addresses_add(&addresses, &endpoint.address);
    }
    ck_assert_uint_eq(addresses.count, ARRAY_SIZE(order));
    for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
        struct endpoint expected = endpoint_of(given[order[i]]);
        ck_assert_mem_eq(&addresses.list[i], &expected.address, sizeof(expected.address));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_connection_needs_a_rule_and_an_address_that_the_rule_may_reach, decisions);
    add_table_test(tests, the_upstream_proxy_is_the_hop_unless_something_says_otherwise, hops);
    tcase_add_test(tests, a_name_resolves_if_any_port_of_it_is_allowed);
    tcase_add_test(tests, families_take_turns_and_neither_crowds_out_the_other);
}
