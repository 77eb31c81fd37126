#include "scrubber/git/config_merge.h"
#include "tests/unit/unit.h"

#include <string.h>

static const struct {
    const char *base, *changed, *target, *merged;
} cases[] = {
    {"", "[a]\nb=1", "# mine\n[c]\n\td = 2 ; why\n", "# mine\n[c]\n\td = 2 ; why\n[a]\n\tb = 1\n"},
    {"[a]\nb=1", "", "[a]\n\tb = 1\n[c]\n\td\n", "[c]\n\td\n"},
    {"[a]\nb=1", "[a]\nb=2", "[a]\n\tb = 1\n\tc = 3\n", "[a]\n\tc = 3\n[a]\n\tb = 2\n"},
    {"[a]\nb=1", "[a]\nb=1", "[a]\n\tb = 5\n", "[a]\n\tb = 5\n"},
    {"", "[a]\nb=1", "[c]\nd = x\\", "[c]\nd = x\\\n\n[a]\n\tb = 1\n"},
    {"", "[a]\nb=\"x\\n[core]\\npager=evil\"", "", "[a]\n\tb = x\\n[core]\\npager=evil\n"},
};

START_TEST(changes_only_the_keys_that_changed)
{
    struct error error;
    json_auto_t *base = git_config_parse(cases[_i].base, strlen(cases[_i].base), &error);
    json_auto_t *changed = git_config_parse(cases[_i].changed, strlen(cases[_i].changed), &error);
    AUTO_BUF struct buf merged = BUF(KIB);
    ck_assert_int_eq(git_config_merge(base, changed, cases[_i].target, strlen(cases[_i].target), &merged), 0);
    ck_assert_str_eq(buf_text(&merged), cases[_i].merged);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, changes_only_the_keys_that_changed, cases);
}
