#include "broker/gateway/mask.h"
#include "tests/unit/unit.h"

#include <string.h>

#define SECRET "abababc-dummy"

static const char text[] = "ababab" SECRET " and " SECRET SECRET " abababc-dumm";
/* A "?" is one of a secret's first three bytes, which show if the stream is cut right after them. */
static const char masked[] = "ababab???********** and ???**********???********** abababc-dumm";

static void check_output(struct evbuffer *output, const char *expected)
{
    ck_assert_uint_eq(evbuffer_get_length(output), strlen(expected));
    const unsigned char *found = evbuffer_pullup(output, -1);
    for (size_t i = 0; expected[i]; i++)
        ck_assert(expected[i] == '?' || found[i] == (unsigned char)expected[i]);
}

START_TEST(a_secret_is_hidden_however_the_stream_is_cut)
{
    struct mask mask = {0};
    struct evbuffer *input = evbuffer_new();
    struct evbuffer *output = evbuffer_new();
    mask_add(&mask, SECRET, strlen(SECRET));
    for (size_t at = 0, piece = (size_t)_i; at < strlen(text); at += piece) {
        evbuffer_add(input, text + at, strnlen(text + at, piece));
        mask_move(&mask, output, input, false);
    }
    check_output(input, "abababc-dumm");
    mask_move(&mask, output, input, true);
    check_output(output, masked);
    evbuffer_free(input);
    evbuffer_free(output);
    mask_clear(&mask);
}
END_TEST

START_TEST(a_message_that_ends_as_a_secret_starts_is_not_held_up)
{
    struct mask mask = {0};
    struct evbuffer *input = evbuffer_new();
    struct evbuffer *output = evbuffer_new();
    mask_add(&mask, SECRET, strlen(SECRET));
    evbuffer_add_printf(input, "ping aba");
    mask_move(&mask, output, input, false);
    check_output(output, "ping aba");
    evbuffer_add_printf(input, "babc-dummy!");
    mask_move(&mask, output, input, false);
    check_output(output, "ping aba**********!");
    evbuffer_free(input);
    evbuffer_free(output);
    mask_clear(&mask);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_message_that_ends_as_a_secret_starts_is_not_held_up);
    tcase_add_loop_test(tests, a_secret_is_hidden_however_the_stream_is_cut, 1, (int)sizeof(text));
}
