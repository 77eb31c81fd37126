#include "common/endpoint.h"
#include "tests/unit/unit.h"

#include <string.h>

static const struct {
    const char *text;
    const char *normal;
    bool is_address;
} spellings[] = {
    {"Example.ORG", "example.org", false},
    {"example.org.:8443", "example.org:8443", false},
    {"_service.a-b.example", "_service.a-b.example", false},
    {"cafe", "cafe", false},
    {"192.0.2.1:80", "192.0.2.1:80", true},
    {"192.0.2.1.", "192.0.2.1", true},
    {"3221225985", "192.0.2.1", true},
    {"0XC0000201", "192.0.2.1", true},
    {"0300.0.02.01", "192.0.2.1", true},
    {"192.513", "192.0.2.1", true},
    {"[::FFFF:c000:201]:443", "192.0.2.1:443", true},
    {"[2001:DB8:0::1]", "[2001:db8::1]", true},
};

START_TEST(every_spelling_has_one_normal_form)
{
    struct endpoint endpoint;
    ck_assert_int_eq(endpoint_parse(spellings[_i].text, strlen(spellings[_i].text), &endpoint), 0);
    struct endpoint_text normal = endpoint_format(&endpoint, 0);
    ck_assert_str_eq(normal.text, spellings[_i].normal);
    ck_assert(endpoint.is_address == spellings[_i].is_address);
}
END_TEST

static const char *const malformed[] = {
    "",           ".",           ":443",        "a..example",      ".example",      "example..",
    "-a.example", "a.example:",  "a.example:0", "a.example:65536", "a.example:+80", "a.example:80:80",
    "a example",  "a.example\n", "a.example/b", "user@a.example",  "a%00.example",  "b\303\274cher.example",
    "*.example",  "192.0.2.1 x", "192.0.2.256", "192.0.2.1.1",     "4294967296",    "a.0x1",
    "::1",        "[::1",        "[::1]x",      "[fe80::1%lo]",    "[a.example]",   "[]",
};

START_TEST(malformed_text_is_refused)
{
    struct endpoint endpoint;
    ck_assert_int_eq(endpoint_parse(malformed[_i], strlen(malformed[_i]), &endpoint), -1);
}
END_TEST

START_TEST(a_nul_cannot_split_a_name)
{
    static const char text[] = "evil.example\0.allowed.example";
    struct endpoint endpoint;
    ck_assert_int_eq(endpoint_parse(text, strlen(text), &endpoint), 0);
    ck_assert_int_eq(endpoint_parse(text, sizeof(text) - 1, &endpoint), -1);
}
END_TEST

START_TEST(names_and_labels_keep_to_the_limits_of_dns)
{
    char text[HOST_MAX + 1];
    struct endpoint endpoint;
    memset(text, 'n', sizeof(text));
    ck_assert_int_eq(endpoint_parse(text, 63, &endpoint), 0);
    ck_assert_int_eq(endpoint_parse(text, 64, &endpoint), -1);
    text[63] = text[127] = text[191] = '.';
    ck_assert_int_eq(endpoint_parse(text, HOST_MAX, &endpoint), 0);
    ck_assert_int_eq(endpoint_parse(text, HOST_MAX + 1, &endpoint), -1);
}
END_TEST

static const struct {
    const char *pattern;
    const char *inner;
    bool covered;
} coverings[] = {
    {"trusted.net", "trusted.net:443", true},
    {"trusted.net", "TRUSTED.net.:80", true},
    {"trusted.net", "trusted.net:22", false},
    {"trusted.net", "nottrusted.net:443", false},
    {"trusted.net", "trusted.net.evil.example:443", false},
    {"trusted.net", "trustedxnet:443", false},
    {"trusted.net", "a.trusted.net:443", false},
    {"trusted.net:22", "trusted.net:22", true},
    {"trusted.net:22", "trusted.net:443", false},
    {"trusted.net:443", "trusted.net", false},
    {"*.trusted.net", "a.trusted.net:443", true},
    {"*.trusted.net", "a.b.trusted.net:443", true},
    {"*.trusted.net", "*.b.trusted.net", true},
    {"*.trusted.net", "trusted.net:443", false},
    {"*.trusted.net", "nottrusted.net:443", false},
    {"*.b.trusted.net", "*.trusted.net", false},
    {"192.0.2.1", "0xc0000201:443", true},
    {"192.0.2.1", "192.0.2.10:443", false},
};

START_TEST(patterns_compare_whole_labels_and_ports)
{
    struct endpoint pattern;
    struct endpoint inner;
    ck_assert_int_eq(endpoint_pattern_parse(coverings[_i].pattern, &pattern), 0);
    ck_assert_int_eq(endpoint_pattern_parse(coverings[_i].inner, &inner), 0);
    ck_assert(endpoint_pattern_covers(&pattern, &inner) == coverings[_i].covered);
}
END_TEST

static const char *const not_patterns[] = {
    "*", "*.", "*example.org", "a.*.org", "*.*.org", "a?.org", "(a|b).org", ".*", "*.0.2.1", "https://a.org",
};

START_TEST(no_other_wildcard_or_regex_is_a_pattern)
{
    struct endpoint pattern;
    ck_assert_int_eq(endpoint_pattern_parse(not_patterns[_i], &pattern), -1);
}
END_TEST

START_TEST(a_url_gives_its_port_and_path)
{
    struct endpoint endpoint;
    const char *path = NULL;
    ck_assert_int_eq(endpoint_from_url("https://a.example/b/c", &endpoint, &path), 0);
    ck_assert_int_eq(endpoint.port, PORT_HTTPS);
    ck_assert_str_eq(path, "/b/c");
    ck_assert_int_eq(endpoint_from_url("https://a.example@b.example/", &endpoint, &path), -1);
    ck_assert_int_eq(endpoint_from_url("ftp://a.example/", &endpoint, &path), -1);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, every_spelling_has_one_normal_form, spellings);
    add_table_test(tests, malformed_text_is_refused, malformed);
    tcase_add_test(tests, a_nul_cannot_split_a_name);
    tcase_add_test(tests, names_and_labels_keep_to_the_limits_of_dns);
    add_table_test(tests, patterns_compare_whole_labels_and_ports, coverings);
    add_table_test(tests, no_other_wildcard_or_regex_is_a_pattern, not_patterns);
    tcase_add_test(tests, a_url_gives_its_port_and_path);
}
