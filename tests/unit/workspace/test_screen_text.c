#include "scrubber/record/screen_text.h"
#include "tests/unit/unit.h"

#include <string.h>

#define LINE "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCdummy"

static const struct {
    const char *shown, *kept;
} cases[] = {
    {"plain h\xc3\xa9llo \xe2\x82\xac\r\n$ ", "plain h\xc3\xa9llo \xe2\x82\xac\r\n$ "},
    {"a\xff b\xc3", "a\xef\xbf\xbd b\xef\xbf\xbd"},
    {"t=ghp_0123456789abcdefghij0123 end", "t=ghp_XXX end"},
    {"last ghp_0123456789abcdefghij0123", "last ghp_XXX"},
    {"on\033[31mghp_0123456789abcdefghij0123\033[0m.", "on\033[31mghp_XXX\033[0m."},
    {"\033[01;31m\033[Kghp_\033[m\033[K0123456789abcdefghij0123\r\n",
     "\033[01;31m\033[Kghp_\033[m\033[KXXX\r\n"},
    {"\033[5;1Hghp_0123456789abcdefghij0123\033[6;1Hnext", "\033[5;1Hghp_XXX\033[6;1Hnext"},
    {"is two dummy words, not two dummy wor", "is XXX, not two dummy wor"},
    {"two \033[1mdummy\033[m words", "XXX\033[1mXXX\033[mXXX"},
    {"Authorization: Bearer 0123456789abcdef\r\n", "Authorization: Bearer XXX\r\n"},
    {"https://me:dummy@host.test/x\r\n", "https://XXX@host.test/x\r\n"},
    /* A sequence within a login goes with it, since its bytes may be a password's. */
    {"https://me:\033[1mdummy\033[m@host.test/x\r\n", "https://XXX@host.test/x\r\n"},
    {"-----BEGIN PRIVATE KEY-----\r\n" LINE "\r\n" LINE "\r\n" LINE "\r\n" LINE "\r\n" LINE
     "\r\nAb==\r\n-----END PRIVATE KEY-----\r\ndone\r\n",
     "-----BEGIN PRIVATE KEY-----\r\nXXX\r\nXXX\r\nXXX\r\nXXX\r\nXXX\r\nXXX\r\n-----END PRIVATE "
     "KEY-----\r\ndone\r\n"},
    {"\033[", "\033["},
};

START_TEST(the_result_is_the_same_in_pieces_of_any_size)
{
    const char *shown = cases[_i].shown;
    size_t len = strlen(shown);
    CLEANUP(redactor_clear) struct redactor redactor = {0};
    redactor_add(&redactor, "two dummy words");
    for (size_t piece = 1; piece <= len; piece++) {
        struct screen_text text = {0};
        AUTO_BUF struct buf kept = BUF(KIB);
        for (size_t at = 0; at < len; at += piece)
            screen_text_pass(&text, &redactor, shown + at, piece < len - at ? piece : len - at, false, &kept);
        screen_text_pass(&text, &redactor, "", 0, true, &kept);
        buf_clear(&text.raw);
        ck_assert_str_eq(buf_text(&kept), cases[_i].kept);
    }
}
END_TEST

START_TEST(an_endless_word_is_not_held_for_ever)
{
    static char block[16 * KIB];
    memset(block, 'a', sizeof(block));
    struct redactor redactor = {0};
    struct screen_text text = {0};
    AUTO_BUF struct buf kept = BUF(4 * MIB);
    for (int i = 0; i < 100; i++)
        screen_text_pass(&text, &redactor, block, sizeof(block), false, &kept);
    ck_assert_uint_lt(text.raw.len, 64 * KIB);
    screen_text_pass(&text, &redactor, "", 0, true, &kept);
    buf_clear(&text.raw);
    ck_assert_uint_eq(kept.len, 100 * sizeof(block));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, the_result_is_the_same_in_pieces_of_any_size, cases);
    tcase_add_test(tests, an_endless_word_is_not_held_for_ever);
}
