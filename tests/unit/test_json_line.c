#include "common/json.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static const char *const documents[] = {
    "{}",
    "[[], {}, \"\", 0, -9223372036854775808, 1.5, true, false, null]",
    "{\"b\": {\"a\": [1, {\"\": 2}]}, \"a\": \"plain / text ~\"}",
    "{\"quote \\\" and \\\\\": \"\\n\\t\\u0000\\u001b\\u007f\", \"\\u00e9\": \"\\ud83d\\ude00\"}",
};

/* Both refuse it, or both write the same. */
static void compare(const json_t *value)
{
    AUTO_FREE char *theirs = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    AUTO_BUF struct buf ours = BUF(KIB);
    ck_assert_int_eq(json_add_line(&ours, value), theirs ? 0 : -1);
    if (!theirs)
        return;
    AUTO_FREE char *line = xasprintf("%s\n", theirs);
    ck_assert_str_eq(ours.data, line);
}

START_TEST(a_line_is_what_jansson_would_write)
{
    json_auto_t *value = json_loads(documents[_i], JSON_ALLOW_NUL, NULL);
    ck_assert_ptr_nonnull(value);
    compare(value);
}
END_TEST

START_TEST(so_is_every_byte_in_a_key_or_a_string)
{
    for (int byte = 1; byte < 256; byte++) {
        const char text[] = {'a', (char)byte, 'z', '\0'};
        json_auto_t *string = json_bytes(text);
        json_auto_t *object = json_object();
        json_object_set_new_nocheck(object, text, json_null());
        compare(string);
        /* jansson does not notice that it has cut short a key that is not UTF-8. */
        AUTO_BUF struct buf line = BUF(KIB);
        if (byte < 0x80)
            compare(object);
        else
            ck_assert_int_eq(json_add_line(&line, object), -1);
    }
}
END_TEST

START_TEST(a_line_that_does_not_fit_is_a_failure)
{
    json_auto_t *value = json_pack("{s[si]}", "key", "text", 10);
    const size_t needed = sizeof("{\"key\":[\"text\",10]}\n") - 1;
    for (size_t room = 0; room <= needed; room++) {
        AUTO_BUF struct buf line = BUF(room);
        ck_assert_int_eq(json_add_line(&line, value), room < needed ? -1 : 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_line_is_what_jansson_would_write, documents);
    tcase_add_test(tests, so_is_every_byte_in_a_key_or_a_string);
    tcase_add_test(tests, a_line_that_does_not_fit_is_a_failure);
}
