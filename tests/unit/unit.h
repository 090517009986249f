/* cmocka, with the headers that it needs first. */
#ifndef WRITEFOLD_TESTS_UNIT_H
#define WRITEFOLD_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Runs the tests that the program's argument names, or all of them. */
#define RUN_TESTS(tests, count, words)                        \
    (cmocka_set_test_filter((count) > 1 ? (words)[1] : NULL), \
     cmocka_run_group_tests(tests, NULL, NULL))

#endif
