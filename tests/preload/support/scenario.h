/*
 * A scenario is a function that runs in a process of its own, with or without the shim preloaded.
 * `scenarios --list` tells the driver what there is; `scenarios NAME [WAY]` runs one.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "tests/support/check.h"

#include <stdbool.h>
#include <stddef.h>

struct scenario {
    const char *name;
    const char *file;
    void (*run)(void);
    const char *ways;     /* words; it runs once for each, and asks way() which */
    const char *profiles; /* words, from driver.py; by default all that the contract runs under */
    const char *settings; /* NAME=VALUE words, on top of the profile's */
    const char *retires;  /* the way in which the shim stops holding and says so; "*" for all */
    const char *kernel_only; /* likewise, for no longer using the queue */
    bool faults;             /* it needs the library that injects faults */
    bool tcp_only;           /* or else its links are also made of Unix sockets; see driver.py */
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

/* A setting for a scenario about the queue: the first held writes would wait in the kernel. */
#define QUEUE_AT_ONCE "WRITEFOLD_RAW_SYSCALLS=ignore"

/* For what the kernel alone does not do. */
#define WITH_SHIM "defaults delay merge cork writers"

void scenario_register(struct scenario *scenario);
/* A run in which no call matches fails, so a misspelt way cannot pass for a test. */
bool way(const char *name);
/* True for the first, false for the second. */
bool either_way(const char *one, const char *other);

/* Starts the scenario anew in this process, in the same way and with the same library. */
_Noreturn void exec_again(const char *name);

enum platform {
    ON_ASAN = 1,
    ON_TSAN = 2,
    ON_MUSL = 4,
    ON_QEMU = 8,
    ON_UNIX = 16, /* links are Unix sockets */
};

bool running_on(unsigned platforms);
_Noreturn void skip(const char *reason);
void skip_on(unsigned platforms, const char *reason);

/* Far longer than a busy machine needs, and far shorter than the long window. */
#define PATIENCE_MS 8000

/* Zeroed, and the same memory in children. */
void *shared_memory(size_t size);

long now_ms(void);
/* Sleeps a moment where no hook sees it. False once PATIENCE_MS have passed since `start`. */
bool keep_waiting(long start);

#define AWAIT(condition)                                     \
    do {                                                     \
        for (long awaited_since = now_ms(); !(condition);) { \
            if (!keep_waiting(awaited_since))                \
                FAIL("timed out on: %s", #condition);        \
        }                                                    \
    } while (0)

#endif
