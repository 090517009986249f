/*
 * A scenario is a function that runs in a process of its own, with or without the shim preloaded.
 * `scenarios --list` tells the driver what there is; `scenarios NAME [WAY]` runs one.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

struct scenario {
    const char *name;
    const char *file;
    void (*run)(void);
    const char *ways;     /* words; it runs once for each, and asks way() which */
    const char *profiles; /* words, from driver.py; by default all that the contract runs under */
    const char *settings; /* NAME=VALUE words, on top of the profile's */
    bool faults;          /* it needs the library that injects faults */
    struct scenario *next;
};

#define SCENARIO(function, ...)                                                 \
    static void function(void);                                                 \
    __attribute__((constructor)) static void register_##function(void)          \
    {                                                                           \
        static struct scenario scenario = {                                     \
            .name = #function, .file = __FILE__, .run = function, __VA_ARGS__}; \
        scenario_register(&scenario);                                           \
    }                                                                           \
    static void function(void)

/* For what the kernel alone does not do. */
#define WITH_SHIM "defaults delay merge cork writers"

void scenario_register(struct scenario *scenario);
/* A run in which no call matches fails, so a misspelt way cannot pass for a test. */
bool way(const char *name);
/* True for the first, false for the second. */
bool either_way(const char *one, const char *other);

enum platform {
    ON_ASAN = 1,
    ON_TSAN = 2,
    ON_MUSL = 4,
    ON_QEMU = 8,
};

bool running_on(unsigned platforms);
_Noreturn void skip(const char *reason);
void skip_on(unsigned platforms, const char *reason);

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

/* Far longer than a busy machine needs, and far shorter than the long window. */
#define PATIENCE_MS 8000

/* Zeroed, and the same memory in children. */
void *shared_memory(size_t size);

long now_ms(void);
/* Sleeps a moment where no hook sees it. False once PATIENCE_MS have passed awaited_since `start`.
 */
bool keep_waiting(long start);

#define AWAIT(condition)                                     \
    do {                                                     \
        for (long awaited_since = now_ms(); !(condition);) { \
            if (!keep_waiting(awaited_since))                \
                FAIL("timed out on: %s", #condition);        \
        }                                                    \
    } while (0)

#endif
