#include "broker/forge/url.h"
#include "common/network.h"
#include "tests/unit/unit.h"

#include <string.h>

static const struct {
    const char *target, *path;
} targets[] = {
    {"/a//b/%41%7e?x=/../%", "/a/b/A~"},
    {"/@scope%2fname", "/@scope%2fname"},
    {"/compare/a...b/.github/..x", "/compare/a...b/.github/..x"},
    {"/a/..", NULL},
    {"/a/./b", NULL},
    {"/a/%2E./b", NULL},
    {"/a%2f..%2fb", NULL},
    {"/a/%25252e%25252e/b", NULL},
    {"/a/..;x/b", NULL},
    {"/a\\b", NULL},
    {"/a%00", NULL},
    {"/a%0d%0a", NULL},
    {"/a%2", NULL},
    {"/a%", NULL},
    {"/a#b", NULL},
    {"/\xc0\xae", NULL},
    {"*", NULL},
};

START_TEST(a_path_has_one_form_or_is_refused)
{
    CLEANUP(url_clear) struct url url = {0};
    struct error error;
    ck_assert_int_eq(url_parse(targets[_i].target, &url, &error), targets[_i].path ? 0 : -1);
    ck_assert_pstr_eq(url.path, targets[_i].path);
}
END_TEST

static const struct {
    const char *target;
    bool has;
} queries[] = {
    {"/?key=1", true},     {"/?a=1;KEY", true}, {"/?%6bey[]=1", true}, {"/?[key]=1", true},
    {"/?monkey=1", false}, {"/?a=key", false},  {"/key", false},
};

START_TEST(a_parameter_is_found_in_any_spelling)
{
    CLEANUP(url_clear) struct url url = {0};
    struct error error;
    ck_assert_int_eq(url_parse(queries[_i].target, &url, &error), 0);
    ck_assert_int_eq(url_query_has(&url, (const char *const[]){"key", NULL}) != NULL, queries[_i].has);
}
END_TEST

static const char network_text[] =
    "{\"sites\": {\"forge.test:443\": {\"forge\": \"forge.test\"}}, \"allow_any\": true, \"allow\": ["
    "{\"pattern\": \"npm.test\", \"read_only\": true, \"also_post\": [\"/-/npm/v1/security/*\"]},"
    "{\"pattern\": \"a.both.test\", \"read_only\": true}, {\"pattern\": \"*.both.test\"},"
    "{\"pattern\": \"forge.test\"}, {\"pattern\": \"*.forge.test\"}, {\"pattern\": \"named.forge.test\"}]}";

static const struct {
    const char *target;
    bool judged, audits;
} hosts[] = {
    {"npm.test:443", true, true},           {"npm.test:80", true, true},
    {"a.both.test:443", false, false},      {"forge.test:443", true, false},
    {"forge.test:80", true, false},         {"gist.forge.test:443", true, false},
    {"named.forge.test:443", false, false}, {"myforge.test:443", false, false},
};

START_TEST(a_host_is_judged_unless_it_is_allowed_in_full)
{
    json_auto_t *network = json_parse_object(network_text, strlen(network_text));
    struct endpoint target;
    ck_assert_int_eq(endpoint_parse(hosts[_i].target, strlen(hosts[_i].target), &target), 0);
    ck_assert_int_eq(network_judges(network, &target), hosts[_i].judged);
    ck_assert_int_eq(network_allows_post(network, &target, "/-/npm/v1/security/advisories/bulk"),
                     hosts[_i].audits);
    ck_assert(!network_allows_post(network, &target, "/-/v1/login"));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_path_has_one_form_or_is_refused, targets);
    add_table_test(tests, a_parameter_is_found_in_any_spelling, queries);
    add_table_test(tests, a_host_is_judged_unless_it_is_allowed_in_full, hosts);
}
