/*
 * How a test program fails: it prints one line and ends at once with status 1. No hook sees either
 * step, so a shim that is stuck cannot hide the failure.
 */
#ifndef CHECK_H
#define CHECK_H

#include <errno.h>

/* For a message that stands by itself. It follows the program's name. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These name the place in the source, and errno. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))

#define CHECK_THAT(left, relation, right)                                               \
    do {                                                                                \
        long left_value = (long)(left);                                                 \
        long right_value = (long)(right);                                               \
        if (!(left_value relation right_value))                                         \
            FAIL("not true: %s %s %s (%ld, %ld)", #left, #relation, #right, left_value, \
                 right_value);                                                          \
    } while (0)

#define CHECK_FAILS(call, error)        \
    do {                                \
        CHECK_THAT(call, ==, -1);       \
        CHECK_THAT(errno, ==, (error)); \
    } while (0)

/* The result of a call that must not be negative. */
#define MUST(call) must_at(__FILE__, __LINE__, #call, (long)(call))

static inline int must_at(const char *file, int line, const char *call, long result)
{
    if (result < 0)
        fail_at(file, line, "%s gave %ld", call, result);
    return (int)result;
}

#endif
