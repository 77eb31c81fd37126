#include "broker/service/octo/pattern.h"
#include "tests/unit/unit.h"

#include <string.h>

/* Each as Go's regexp reads ^(?:PATTERN)$. */
static const struct {
    const char *pattern, *text;
    bool matches;
} cases[] = {
    {"main|dev", "main", true},
    {"main|dev", "dev", true},
    {"main|dev", "main-evil", false},
    {"main|dev", "evil-dev", false},
    {"a|ab", "ab", true},
    {"a+?", "aaa", true},
    {"^a$", "a", true},
    {"a$", "a\n", false},
    {"a.b", "a\nb", false},
    {"a.b", "a\rb", true},
    {"(?s)a.b", "a\nb", true},
    {"(?m)^a$", "a\nb", false},
    {"(?i)Main", "mAIN", true},
    {"(?i:a)b", "AB", false},
    {"", "", true},
    {"", "a", false},
    {".", "\u00e9", true},
    {"\\w", "\u00e9", false},
    {"\\pL\\p{Lu}", "\u00e9\u00c9", true},
    {"\\d{2,3}", "123", true},
    {"\\d{2,3}", "1234", false},
    {"\\d{2,}", "1234", true},
    {"a{,2}", "a{,2}", true},
    {"a{,2}", "a", false},
    {"a{ 2}", "a{ 2}", true},
    {"a{2", "a{2", true},
    {"[\\w-.]+", "a-b.c", true},
    {"[\\w-.]+", "a/b", false},
    {"[\\d-]", "-", true},
    {"[[:alpha:]-.]", "-", true},
    {"[]a]", "]", true},
    {"[^]a]", "b", true},
    {"[.a.]", "a", true},
    {"[:a:]", ":", true},
    {"[[.]", "[", true},
    {"[(?+]+", "(?+", true},
    {"\\s", "\v", false},
    {"\\S", "\v", true},
    {"[\\s]", " ", true},
    {"[^\\S]", "\v", false},
    {"\\v", "\n", false},
    {"\\v", "\v", true},
    {"\\x41\\x{42}\\103", "ABC", true},
    {"\\Qa.(?=\\E+", "a.(?==", true},
    {"(?P<n>a)(?<m>b)", "ab", true},
    {"\\Aa\\b\\z", "a", true},
    {"https:\\/\\/a\\-b\\.c", "https://a-b.c", true},
    {"a b#c", "a b#c", true},
    {"repo:a/[^:]+:ref:refs/(heads|tags)/v.*", "repo:a/b:ref:refs/tags/v1", true},
};

static const char *const refused[] = {
    "a)|(.*",  "(a",     "[a",      "a\\",       "(a)\\1", "(?=a)a", "(?<!b)a", "(?>a)", "a++",
    "a{2}+",   "(?x)a",  "(?#c)a",  "(?R)",      "\\Z",    "\\h",    "\\R",     "a\\K",  "\\G",
    "\\cA",    "[\\b]",  "a{1001}", "(*ACCEPT)", "*a",     "(?1)a",  "\\g{1}",  "(?|a)", "(?P=n)",
    "(*UTF)a", "(?C1)a", "a**",     "[z-a]",     "\\p",    "\\e",
};

START_TEST(matches_whole_texts_as_go_does)
{
    struct error error;
    ck_assert_msg(pattern_check(cases[_i].pattern, &error) == 0, "%s: %s", cases[_i].pattern, error.text);
    ck_assert_msg(pattern_matches(cases[_i].pattern, cases[_i].text) == cases[_i].matches, "%s",
                  cases[_i].pattern);
}
END_TEST

START_TEST(refuses_what_go_refuses)
{
    struct error error;
    ck_assert_msg(pattern_check(refused[_i], &error) < 0, "%s", refused[_i]);
    ck_assert(!pattern_matches(refused[_i], "a"));
}
END_TEST

START_TEST(gives_up_rather_than_search_for_ever)
{
    char text[PATTERN_TEXT_MAX + 2] = {0};
    memset(text, 'a', PATTERN_TEXT_MAX);
    ck_assert(pattern_matches("(a|b)*", text));
    /* The second branch would match, once the first had been tried in each of its 2^2047 ways. */
    ck_assert(!pattern_matches("(a+)+[bc]|a*", text));
    ck_assert(pattern_matches("(a+)+[bc]|a*", "aaaa"));
    text[PATTERN_TEXT_MAX] = 'a';
    ck_assert(!pattern_matches(".*", text));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, matches_whole_texts_as_go_does, cases);
    add_table_test(tests, refuses_what_go_refuses, refused);
    tcase_add_test(tests, gives_up_rather_than_search_for_ever);
}
