#include "common/buf.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/redact.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "tests/unit/unit.h"

#include <string.h>

START_TEST(a_full_buffer_stays_full_and_unchanged)
{
    AUTO_BUF struct buf buf = BUF(4);
    ck_assert_int_eq(buf_add_text(&buf, "abc"), 0);
    ck_assert_int_eq(buf_printf(&buf, "%d", 12), -1);
    ck_assert_int_eq(buf_add_char(&buf, 'd'), -1);
    ck_assert_str_eq(buf_text(&buf), "abc");
}
END_TEST

START_TEST(printing_is_whole_wherever_the_storage_ends)
{
    for (int width = 1; width < 300; width++) {
        AUTO_BUF struct buf buf = BUF(KIB);
        AUTO_FREE char *expected = xasprintf("a%*db", width, 7);
        buf_add_char(&buf, 'a');
        ck_assert_int_eq(buf_printf(&buf, "%*d", width, 7), 0);
        buf_add_char(&buf, 'b');
        ck_assert_str_eq(buf_text(&buf), expected);
    }
}
END_TEST

static const char *const printables[][2] = {
    {"caf\xc3\xa9 \xf0\x9f\x94\x91", "caf\xc3\xa9 \xf0\x9f\x94\x91"},
    {"a\x1b[2J\r\n", "a\\x1b[2J\\x0d\\x0a"},
    {"\xc2\x9b", "\\xc2\\x9b"},
    {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"},
    {"\xc0\x80\xed\xa0\x80\xe2", "\\xc0\\x80\\xed\\xa0\\x80\\xe2"},
};

START_TEST(untrusted_text_cannot_steer_a_terminal)
{
    AUTO_FREE char *safe = text_printable(printables[_i][0], strlen(printables[_i][0]));
    ck_assert_str_eq(safe, printables[_i][1]);
}
END_TEST

static const struct {
    const char *text;
    int64_t seconds;
} durations[] = {
    {"15m", 900},     {"900s", 900},
    {"900", 900},     {"1h30m", 5400},
    {"1h 30m", 5400}, {"1d", 86400},
    {"", -1},         {"m", -1},
    {"-1s", -1},      {"1.5h", -1},
    {"30m1h", -1},    {"1h30", -1},
    {"15ms", -1},     {"99999999999999999999s", -1},
};

START_TEST(durations_are_exact_or_refused)
{
    int64_t seconds = -1;
    ck_assert_int_eq(duration_parse(durations[_i].text, &seconds), durations[_i].seconds < 0 ? -1 : 0);
    ck_assert_int_eq(seconds, durations[_i].seconds);
}
END_TEST

START_TEST(timestamps_honour_their_offset)
{
    time_t when = 0;
    ck_assert_int_eq(clock_parse("2026-01-02T05:04:05.75+02:00", &when), 0);
    ck_assert_str_eq(clock_format(when).text, "2026-01-02T03:04:05Z");
    ck_assert_int_eq(clock_parse("2026-01-02T03:04:05", &when), -1);
    ck_assert_int_eq(clock_parse("never", &when), -1);
}
END_TEST

START_TEST(commands_split_as_in_a_shell_and_join_back)
{
    json_auto_t *words = command_split("op read 'a b' \"c\\\"d\" e\\ f '' it\\'s $HOME");
    json_auto_t *expected = json_pack("[ssssssss]", "op", "read", "a b", "c\"d", "e f", "", "it's", "$HOME");
    ck_assert(json_equal(words, expected));
    AUTO_FREE char *line = command_join(words);
    json_auto_t *again = command_split(line);
    ck_assert(json_equal(again, expected));
    ck_assert_ptr_null(command_split("op 'open"));
}
END_TEST

static const char *const shell_words[][2] = {
    {"--to=a@b.test,50%", "--to=a@b.test,50%"},
    {"", "''"},
    {"=ls", "'=ls'"},
    {"%self", "'%self'"},
    {"~/$a b", "'~/$a b'"},
    {"it's", "'it'\\''s'"},
    {"a\\n", "'a\\n'"},
    {"a\\", "'a'\\\\''"},
    {"a\\\\n", "'a'\\\\'\\n'"},
    {"\\'", "''\\\\''\\'''"},
};

START_TEST(a_quoted_word_reads_back_as_itself)
{
    AUTO_FREE char *quoted = shell_quoted(shell_words[_i][0]);
    ck_assert_str_eq(quoted, shell_words[_i][1]);
    json_auto_t *words = command_split(quoted);
    ck_assert_uint_eq(json_array_size(words), 1);
    ck_assert_str_eq(json_string_value(json_array_get(words, 0)), shell_words[_i][0]);
}
END_TEST

static void assert_redacted(struct redactor *redactor, const char *text, const char *expected)
{
    AUTO_BUF struct buf out = BUF(KIB);
    (void)redact_into(redactor, text, &out);
    ck_assert_str_eq(buf_text(&out), expected);
}

START_TEST(each_long_line_of_a_secret_is_redacted_until_it_is_withdrawn)
{
    static const char secret[] = "\nfirst-line\r\nshort\n\nlast-line";
    AUTO_CLOSE int file = memory_file("lent", "", 0);
    struct redactor redactor = {.shared = file};
    ck_assert_int_eq(redactor_share(&redactor, secret), 0);
    assert_redacted(&redactor, "last-line short first-line", "XXX short XXX");
    redactor_withdraw(&redactor, secret);
    assert_redacted(&redactor, "last-line first-line", "last-line first-line");
}
END_TEST

START_TEST(all_is_redacted_if_the_secrets_cannot_be_read)
{
    int file = memory_file("lent", "", 0);
    struct redactor redactor = {.shared = file};
    ck_assert_int_eq(redactor_share(&redactor, "dummy-value"), 0);
    close_fd(&file);
    assert_redacted(&redactor, "echo dummy-value", "XXX");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_full_buffer_stays_full_and_unchanged);
    tcase_add_test(tests, printing_is_whole_wherever_the_storage_ends);
    add_table_test(tests, untrusted_text_cannot_steer_a_terminal, printables);
    add_table_test(tests, durations_are_exact_or_refused, durations);
    tcase_add_test(tests, timestamps_honour_their_offset);
    tcase_add_test(tests, commands_split_as_in_a_shell_and_join_back);
    add_table_test(tests, a_quoted_word_reads_back_as_itself, shell_words);
    tcase_add_test(tests, each_long_line_of_a_secret_is_redacted_until_it_is_withdrawn);
    tcase_add_test(tests, all_is_redacted_if_the_secrets_cannot_be_read);
}
