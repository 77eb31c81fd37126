/* The tables that repeat what a vendor publishes. docs/contracts.md names the sources. */
#include "providers/aws_api.h"
#include "providers/github_person.h"
#include "tests/unit/unit.h"

static const char *const regions[][2] = {
    {"eu-west-1", "https://sts.eu-west-1.amazonaws.com"},
    {"us-gov-west-1", "https://sts.us-gov-west-1.amazonaws.com"},
    {"cn-north-1", "https://sts.cn-north-1.amazonaws.com.cn"},
    {"eusc-de-east-1", "https://sts.eusc-de-east-1.amazonaws.eu"},
    {"us-iso-east-1", "https://sts.us-iso-east-1.c2s.ic.gov"},
    {"us-isob-east-1", "https://sts.us-isob-east-1.sc2s.sgov.gov"},
};

START_TEST(a_region_is_called_in_its_partition)
{
    AUTO_FREE char *url = aws_url("sts", regions[_i][0]);
    ck_assert_str_eq(url, regions[_i][1]);
}
END_TEST

/* What is left of "write" for the roles read, write and admin. */
static const char *const caps[][4] = {
    {"contents", "read", "write", "write"},
    {"single_file", "read", "write", "write"},
    {"security_events", "", "write", "write"},
    {"workflows", "", "write", "write"},
    {"secret_scanning_alerts", "", "", "write"},
    {"secrets", "", "", "write"},
    {"repository_advisories", "", "", "write"},
    {"code_quality", "", "", "write"},
    {"members", "", "", ""},
    {"organization_secrets", "", "", ""},
};

START_TEST(a_role_keeps_what_github_lets_it_do)
{
    static const char *const roles[] = {"read", "write", "admin"};
    json_auto_t *asked = json_pack("{ss}", caps[_i][0], "write");
    for (size_t role = 0; role < ARRAY_SIZE(roles); role++) {
        json_auto_t *left = github_person_cap(asked, roles[role]);
        ck_assert_str_eq(json_text_or(left, caps[_i][0], ""), caps[_i][role + 1]);
    }
    json_auto_t *left = github_person_cap(asked, "none");
    ck_assert_uint_eq(json_object_size(left), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_region_is_called_in_its_partition, regions);
    add_table_test(tests, a_role_keeps_what_github_lets_it_do, caps);
}
