#include "common/repo.h"
#include "tests/unit/unit.h"

static const char *const names[][2] = {
    {"Acme/API.git", "acme/api"},
    {"acme/.github", "acme/.github"},
    {"GitHub.com/acme/api/", "github.com/acme/api"},
    {"https://user:p%40ss@github.com:443/acme/api.git", "github.com/acme/api"},
    {"https://forge.test:8443/group/sub/api", "forge.test:8443/group/sub/api"},
    {"git@github.com:acme/api.git", "github.com/acme/api"},
    {"ssh://git@github.com:22/acme/api", "github.com/acme/api"},
    {"https://github.com@evil.test/acme/api", "evil.test/acme/api"},
    {"api", NULL},
    {"acme/", NULL},
    {"acme/*", NULL},
    {"acme/.git", NULL},
    {"acme/api.git.git", NULL},
    {"github.com/acme/../other", NULL},
    {"github.com/acme//api", NULL},
    {"acme/api?x=y", NULL},
    {"acme/api%2f", NULL},
    {"file:///srv/acme/api", NULL},
};

START_TEST(names_have_one_normal_form)
{
    struct repo repo;
    ck_assert_int_eq(repo_parse(names[_i][0], &repo), names[_i][1] ? 0 : -1);
    if (names[_i][1])
        ck_assert_str_eq(repo_format(&repo).text, names[_i][1]);
}
END_TEST

START_TEST(a_local_path_is_no_remote)
{
    struct repo repo;
    ck_assert_int_eq(repo_from_url("/srv/acme/api.git", &repo), -1);
    ck_assert_int_eq(repo_from_url("../x:acme/api", &repo), -1);
}
END_TEST

static const struct {
    const char *pattern, *repo;
    bool matches;
} patterns[] = {
    {"acme/*", "acme/api", true},
    {"acme/web-*", "acme/web-shop", true},
    {"acme/*", "acme-corp/api", false},
    {"acme/api", "acme/api-v2", false},
    {"acme/api", "notacme/api", false},
    {"acme/a.i", "acme/api", false},
    {"acme/*", "h.test/acme/group/api", false},
};

START_TEST(patterns_match_whole_parts)
{
    struct repo pattern;
    struct repo repo;
    ck_assert_int_eq(repo_pattern_parse(patterns[_i].pattern, &pattern), 0);
    ck_assert_int_eq(repo_parse(patterns[_i].repo, &repo), 0);
    ck_assert_int_eq(repo_path_matches(&pattern, &repo), patterns[_i].matches);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, names_have_one_normal_form, names);
    tcase_add_test(tests, a_local_path_is_no_remote);
    add_table_test(tests, patterns_match_whole_parts, patterns);
}
