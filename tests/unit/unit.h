/* Each unit test program defines add_tests, and shares this main. */
#pragma once

#include "common/util.h"

#include <check.h>

void add_tests(TCase *tests);

/* Runs `test` once for each row of a table, with the row's index in _i. */
#define add_table_test(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)ARRAY_SIZE(table))
