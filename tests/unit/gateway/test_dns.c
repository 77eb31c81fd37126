#include "broker/gateway/dns.h"
#include "broker/gateway/names.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

#define HEADER "id\1\0\0\1\0\0\0\0\0\0"
#define TYPE_A "\0\1\0\1"
#define PACKET(text) (text), sizeof(text) - 1

/* Parses a copy of exactly that length, so that a sanitizer sees any read beyond it. */
static int parse(const char *packet, size_t len, struct dns_query *query)
{
    AUTO_FREE uint8_t *copy = memcpy(xcalloc(len, 1), packet, len);
    return dns_parse(copy, len, query);
}

static const struct {
    const char *packet;
    size_t len;
    const char *name;
    bool wants_ipv4;
} queries[] = {
    {PACKET(HEADER "\3Web\4TEST\0" TYPE_A), "web.test", true},
    {PACKET(HEADER "\3web\4test\0\0\34\0\1"), "web.test", false},
    {PACKET(HEADER "\3web\4test\0\0\1\0\3"), "web.test", false},
    {PACKET(HEADER "\10web.test\0" TYPE_A), "web?test", true},
    {PACKET(HEADER "\5x\0web\4test\0" TYPE_A), "x?web.test", true},
    {PACKET(HEADER "\3web\7test:80\0" TYPE_A), "web.test?80", true},
    {PACKET(HEADER "\0" TYPE_A), "", true},
};

START_TEST(a_question_gives_a_name_that_no_label_can_disguise)
{
    struct dns_query query;
    ck_assert_int_eq(parse(queries[_i].packet, queries[_i].len, &query), 0);
    ck_assert_int_eq(query.fault, DNS_NO_ERROR);
    ck_assert_str_eq(query.name, queries[_i].name);
    ck_assert(query.wants_ipv4 == queries[_i].wants_ipv4);
}
END_TEST

static const struct {
    const char *packet;
    size_t len;
    enum dns_code fault;
} faults[] = {
    {PACKET(HEADER "\300\14" TYPE_A), DNS_FORMAT_ERROR},
    {PACKET(HEADER "\77web\0" TYPE_A), DNS_FORMAT_ERROR},
    {PACKET("id\1\0\0\2\0\0\0\0\0\0\1x\0" TYPE_A "\1y\0" TYPE_A), DNS_FORMAT_ERROR},
    {PACKET("id\50\0\0\1\0\0\0\0\0\0\1x\0" TYPE_A), DNS_NOT_IMPLEMENTED},
};

START_TEST(anything_but_one_plain_question_is_a_fault)
{
    struct dns_query query;
    ck_assert_int_eq(parse(faults[_i].packet, faults[_i].len, &query), 0);
    ck_assert_int_eq(query.fault, faults[_i].fault);
}
END_TEST

START_TEST(no_part_of_a_query_passes_for_a_whole_one)
{
    struct dns_query query;
    for (size_t len = 0; len < queries[0].len; len++)
        ck_assert(parse(queries[0].packet, len, &query) < 0 || query.fault == DNS_FORMAT_ERROR);
}
END_TEST

START_TEST(a_reply_gets_no_reply)
{
    struct dns_query query;
    ck_assert_int_eq(parse(PACKET("id\201\0\0\1\0\0\0\0\0\0\1x\0" TYPE_A), &query), -1);
}
END_TEST

static enum dns_code fault_with_name_of(size_t len)
{
    char packet[DNS_PACKET_MAX] = HEADER;
    char *name = packet + sizeof(HEADER) - 1;
    memset(name, 'n', len + 1);
    name[0] = name[64] = name[128] = 63;
    name[192] = (char)(len - 192);
    struct dns_query query;
    ck_assert_int_eq(parse(packet, sizeof(packet), &query), 0);
    return query.fault;
}

START_TEST(a_name_has_at_most_253_characters)
{
    ck_assert_int_eq(fault_with_name_of(HOST_MAX), DNS_NO_ERROR);
    ck_assert_int_eq(fault_with_name_of(HOST_MAX + 1), DNS_FORMAT_ERROR);
}
END_TEST

START_TEST(an_answer_repeats_the_question_and_drops_what_followed_it)
{
    static const char expected[] =
        "id\205\200\0\1\0\1\0\0\0\0\1X\0" TYPE_A "\300\14" TYPE_A "\0\0\0\74\0\4\177\0\0\1";
    uint8_t packet[DNS_PACKET_MAX] = "id\1\40\0\1\0\0\0\0\0\1\1X\0" TYPE_A "\0\0\51\4\320\0\0\0\0\0\0";
    struct in_addr address = {htonl(INADDR_LOOPBACK)};
    struct dns_query query;
    ck_assert_int_eq(dns_parse(packet, sizeof(packet), &query), 0);
    ck_assert_uint_eq(dns_answer(packet, &query, DNS_NO_ERROR, &address), sizeof(expected) - 1);
    ck_assert_mem_eq(packet, expected, sizeof(expected) - 1);
}
END_TEST

START_TEST(names_keep_their_addresses_when_the_table_is_full)
{
    struct names *names = names_new();
    struct in_addr address;
    char name[32];
    int status = 0;
    for (int i = 0; i < NAMES_MAX; i++) {
        (void)snprintf(name, sizeof(name), "n%d.test", i);
        status |= names_address(names, name, &address);
    }
    ck_assert_int_eq(status, 0);
    ck_assert_str_eq(names_find(names, address), name);
    ck_assert_uint_eq(ntohl(address.s_addr) >> 24, IN_LOOPBACKNET);

    ck_assert_int_eq(names_address(names, "another.test", &address), -1);
    ck_assert_int_eq(names_address(names, "n0.test", &address), 0);
    ck_assert_str_eq(names_find(names, address), "n0.test");
    ck_assert_ptr_null(names_find(names, (struct in_addr){htonl(INADDR_LOOPBACK)}));
    names_free(names);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_question_gives_a_name_that_no_label_can_disguise, queries);
    add_table_test(tests, anything_but_one_plain_question_is_a_fault, faults);
    tcase_add_test(tests, no_part_of_a_query_passes_for_a_whole_one);
    tcase_add_test(tests, a_reply_gets_no_reply);
    tcase_add_test(tests, a_name_has_at_most_253_characters);
    tcase_add_test(tests, an_answer_repeats_the_question_and_drops_what_followed_it);
    tcase_add_test(tests, names_keep_their_addresses_when_the_table_is_full);
}
