#include "common/policy/template.h"
#include "tests/unit/unit.h"

static const struct {
    const char *text, *repo, *user, *filled;
} fillings[] = {
    {"builds/${repo}/*", "acme/api", "kim", "builds/acme/api/*"},
    {"${owner}|${name}|${user}|${run}", "acme/sub/api", "kim", "acme/sub|api|kim|0123"},
    {"${aws:username}/${*}${?}${$}/${s3:prefix}", "acme/api", "kim",
     "${aws:username}/${*}${?}${$}/${s3:prefix}"},
    {"costs $5 {each}", "", "kim", "costs $5 {each}"},
    {"builds/${repo}*", "", "kim", NULL},
    {"builds/${name}*", "", "kim", NULL},
    {"home/${user}", "acme/api", "*", NULL},
    {"home/${user}", "acme/api", "k?m", NULL},
    {"home/${user}", "acme/api", "../root", NULL},
    {"home/${user}", "acme/api", "a\",\"Resource\":\"b", NULL},
    {"home/${user}", "acme/api", "a') || ('", NULL},
    {"home/${user}", "acme/api", "${aws:userid}", NULL},
};

START_TEST(fills_in_facts_as_data)
{
    json_auto_t *document = json_pack("{s[s]}", fillings[_i].text, fillings[_i].text);
    struct error error = {""};
    json_auto_t *filled = template_fill(
        document, &(struct template_facts){fillings[_i].repo, fillings[_i].user, "0123"}, &error);
    ck_assert(template_is_valid(fillings[_i].text, NULL));
    if (fillings[_i].filled) {
        json_auto_t *expected = json_pack("{s[s]}", fillings[_i].filled, fillings[_i].filled);
        ck_assert(json_equal(filled, expected));
    } else {
        ck_assert_ptr_null(filled);
        ck_assert_ptr_nonnull(strstr(error.text, "cannot fill in"));
    }
}
END_TEST

static const char *const misspelt[] = {"${rpeo}", "${repo", "${", "${}", "a/${REPO}/b:c"};

START_TEST(refuses_unknown_placeholders)
{
    ck_assert(!template_is_valid(misspelt[_i], NULL));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, fills_in_facts_as_data, fillings);
    add_table_test(tests, refuses_unknown_placeholders, misspelt);
}
