/*
 * Hooks for calls that a program can also make through syscall(). One body serves both forms:
 *
 *     SYSTEM_HOOK(SYS_close, int, close, (fd), int fd)
 *     {
 *         descriptor_closing(fd);
 *         return PASS(close, fd);
 *     }
 *
 * In the body, `raw` is NULL for libc's form. For the other, PASS goes to the real syscall() with
 * the arguments as they came: a library whose close() is made of syscall() would otherwise recurse.
 */
#pragma once

#include "hooks/hook.h"

struct raw_call {
    long number;
    long with[6];
};

struct system_hook {
    long number;
    void *body; /* takes the raw call, and then its arguments */
};

void syscall_start(void);
long syscall_pass(const struct raw_call *raw);

#define PASS(name, ...) \
    (raw ? (__typeof__(REAL(name)(__VA_ARGS__)))syscall_pass(raw) : REAL(name)(__VA_ARGS__))

/* The body of `name` also serves the call `number`, whose first arguments mean the same. */
#define ALSO_SERVES(name, number) REGISTER(name, number, also_##number)
/* The linker gathers them, so that syscall() needs no list. */
#define REGISTER(name, number, variable) \
    static struct system_hook variable   \
        __attribute__((section("system_hooks"), used, aligned(16))) = {number, (void *)raw_##name}

#define UNPACK(...) __VA_ARGS__
#define BOTH_FORMS(number, type, name, arguments, ...)                       \
    ALWAYS_INLINE type body_##name(const struct raw_call *raw, __VA_ARGS__); \
    HOOK_ONLY(type, name, __VA_ARGS__)                                       \
    {                                                                        \
        return body_##name(NULL, UNPACK arguments);                          \
    }                                                                        \
    static long raw_##name(const struct raw_call *raw, __VA_ARGS__)          \
    {                                                                        \
        return body_##name(raw, UNPACK arguments);                           \
    }                                                                        \
    REGISTER(name, number, system_##name);                                   \
    ALWAYS_INLINE type body_##name(const struct raw_call *raw, __VA_ARGS__)

#define SYSTEM_HOOK(number, type, name, ...) \
    REAL_SYMBOL(real_##name, #name);         \
    BOTH_FORMS(number, type, name, __VA_ARGS__)

/* With the plain system call as its stand-in; see STAND_IN. */
#define EARLY_HOOK(number, type, name, ...) \
    STAND_IN(name, AS_IS(number));          \
    BOTH_FORMS(number, type, name, __VA_ARGS__)

/* One whose `body` fits in a line. */
#define SHORT_HOOK(body, number, type, name, ...) \
    SYSTEM_HOOK(number, type, name, __VA_ARGS__)  \
    {                                             \
        body;                                     \
    }
/* One that does `action`, and then passes the call on. */
#define SYSTEM_HOOK_AFTER(action, number, type, name, arguments, ...) \
    SHORT_HOOK(action;                                                \
               return PASS(name, UNPACK arguments), number, type, name, arguments, __VA_ARGS__)
/* One that passes the call on within the ban on holding that `before` may return.
 * Its result is long, since the system call's may be; libc's callers read only an int of it. */
#define SYSTEM_HOOK_WHILE(before, number, name, arguments, ...)                               \
    SHORT_HOOK(return WHILE_BANNED(before, PASS(name, UNPACK arguments)), number, long, name, \
                      arguments, __VA_ARGS__)

/* For a call that libc has no function for, or one with other arguments. */
#define RAW_HOOK(number, name, ...)                                    \
    static long raw_##name(const struct raw_call *raw, ##__VA_ARGS__); \
    REGISTER(name, number, system_##name);                             \
    static long raw_##name(const struct raw_call *raw, ##__VA_ARGS__)
