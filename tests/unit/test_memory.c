/* What takes too long to wait for from outside: the end of a yes, and of a flood. */
#include "broker/approval/memory.h"
#include "tests/unit/unit.h"

#define MINUTE INT64_C(60000)

START_TEST(an_answer_lasts_until_its_time)
{
    struct memory memory = {0};
    memory_keep(&memory, "timed", json_true(), 15 * MINUTE);
    memory_keep(&memory, "lasting", json_true(), 0);
    ck_assert_ptr_nonnull(memory_recall(&memory, "timed", 15 * MINUTE - 1));
    ck_assert_ptr_null(memory_recall(&memory, "timed", 15 * MINUTE));
    ck_assert_ptr_nonnull(memory_recall(&memory, "lasting", INT64_MAX));
    ck_assert_ptr_null(memory_recall(&memory, "other", 0));
    ck_assert_uint_eq(memory_clear(&memory), 2);
}
END_TEST

START_TEST(refusals_that_are_spread_out_are_no_flood)
{
    struct memory memory = {0};
    for (int64_t now = MINUTE; now < 600 * MINUTE; now += 2 * MINUTE) {
        ck_assert(!memory_trips(&memory, 0, now));
        memory_note_refusal(&memory, now);
    }
}
END_TEST

START_TEST(a_cut_off_ends)
{
    struct memory memory = {0};
    for (int i = 0; i < FLOOD_REQUESTS - 1; i++)
        memory_note_refusal(&memory, MINUTE);
    ck_assert(!memory_trips(&memory, 0, 2 * MINUTE) && !memory_is_cut_off(&memory, 2 * MINUTE));
    ck_assert(memory_trips(&memory, 1, 2 * MINUTE));
    int64_t end = (2 + FLOOD_MINUTES) * MINUTE;
    ck_assert(memory_is_cut_off(&memory, end - 1));
    ck_assert(!memory_is_cut_off(&memory, end) && !memory_trips(&memory, 0, end));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_answer_lasts_until_its_time);
    tcase_add_test(tests, refusals_that_are_spread_out_are_no_flood);
    tcase_add_test(tests, a_cut_off_ends);
}
