#include "scrubber/git/config.h"
#include "tests/unit/unit.h"

#include <string.h>

static const char *const values[][2] = {
    {"[remote \"origin\"]\n\turl = a b  # comment\n", "a b"},
    {"\xef\xbb\xbf[REMOTE \"origin\"] URL=\"a;b \"\r\n", "a;b "},
    {"[remote.Origin]\nurl = a\\\nb\\n\\\"", "ab\n\""},
    {"[remote \"origin\"]\nurl = first\nurl\n", "true"},
    {"[remote \"Origin\"]\nurl = other\n", NULL},
    {"[a]\nb = \"\\\n[remote \\\"origin\\\"] url = c\"\n", NULL},
};

START_TEST(values_are_read_as_git_reads_them_and_survive_writing)
{
    struct error error;
    json_auto_t *config = git_config_parse(values[_i][0], strlen(values[_i][0]), &error);
    ck_assert_ptr_nonnull(config);
    ck_assert_pstr_eq(git_config_get(config, "remote", "origin", "url"), values[_i][1]);

    AUTO_BUF struct buf text = BUF(KIB);
    ck_assert_int_eq(git_config_write(config, &text), 0);
    json_auto_t *again = git_config_parse(text.data, text.len, &error);
    ck_assert(json_equal(config, again));
}
END_TEST

static const char *const broken[] = {"\nkey = value", "[a]\nb = \"open\n", "[a]\n[b \"c\n\"]", "[a]\nb = \\q",
                                     "[a]\n=b"};

START_TEST(a_broken_file_is_refused_with_its_line)
{
    struct error error;
    ck_assert_ptr_null(git_config_parse(broken[_i], strlen(broken[_i]), &error));
    ck_assert_str_eq(error.text, "line 2 is not valid git config");
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, values_are_read_as_git_reads_them_and_survive_writing, values);
    add_table_test(tests, a_broken_file_is_refused_with_its_line, broken);
}
