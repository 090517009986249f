/*
 * System calls that no hook can see: a test that looks at a socket must not flush it. They are not
 * the shim's own, so that a test shares no such code with what it checks.
 */
#ifndef RAW_H
#define RAW_H

#include <poll.h>
#include <sys/syscall.h>
#include <time.h>

/* RAW(name, arguments...) returns the result, or -errno. */
#define RAW(name, ...) RAW_PADDED(~(long)SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define RAW_PADDED(number, a, b, c, d, e, f, ...) \
    raw_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The number comes inverted: if the shim could recognise these calls, it would hold nothing. */
static inline long raw_call(long number, long a, long b, long c, long d, long e, long f)
{
    __asm__("" : "+r"(number));
    number = ~number;
#ifdef __x86_64__
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

static inline void raw_sleep_ms(long milliseconds)
{
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    RAW(nanosleep, &span);
}

static inline long raw_thread_id(void)
{
    return RAW(gettid);
}

/* The events that `fd` has now. */
static inline int raw_poll(int fd, short events)
{
    struct pollfd watched = {.fd = fd, .events = events};
    struct timespec at_once = {0};
    RAW(ppoll, &watched, 1, &at_once);
    return watched.revents;
}

static inline long raw_set_option(int fd, int level, int name, int value)
{
    return RAW(setsockopt, fd, level, name, &value, sizeof value);
}

_Noreturn static inline void raw_exit(int status)
{
    for (;;)
        RAW(exit_group, status);
}

#endif
