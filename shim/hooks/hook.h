/*
 * HOOK(type, name, parameters...) { ... } defines the exported function `name`, and REAL(name) is
 * the one it stands in front of. In C it is hook_name, so that it need not match each C library's
 * own declaration.
 */
#ifndef WRITEFOLD_HOOK_H
#define WRITEFOLD_HOOK_H

#include "sys/kernel.h"
#include "sys/real.h"

#include <stdarg.h>

#define EXPORTED __attribute__((visibility("default")))

/* For a hook that has no use for the real function. */
#define HOOK_ONLY(type, name, ...)                         \
    EXPORTED type hook_##name(__VA_ARGS__) __asm__(#name); \
    type hook_##name(__VA_ARGS__)

#define HOOK(type, name, ...)              \
    REAL_SYMBOL(real_##name, #name, NULL); \
    HOOK_ONLY(type, name, __VA_ARGS__)

/*
 * For the calls that an allocator makes while it starts. dlsym may allocate, so until the shim has
 * started, these make the system call `raw_call`, from the arguments a to f.
 */
#define EARLY_HOOK(raw_call, type, name, ...)                                \
    static long early_##name(long a, long b, long c, long d, long e, long f) \
    {                                                                        \
        (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;                \
        return libc_result(raw_call);                                        \
    }                                                                        \
    REAL_SYMBOL(real_##name, #name, (void *)early_##name);                   \
    HOOK_ONLY(type, name, __VA_ARGS__)

#define AS_IS(number) kernel_call(number, a, b, c, d, e, f)

#define REAL(name) ((__typeof__(&hook_##name))real_address(&real_##name))

/* Another name that glibc has for the same function. */
#ifdef __GLIBC__
#define GLIBC_ALIAS(name, other)                                         \
    EXPORTED extern __typeof__(hook_##name) hook_##other __asm__(#other) \
        __attribute__((alias(#name)))
#else
#define GLIBC_ALIAS(name, other) extern __typeof__(hook_##name) hook_##other
#endif

/* As in libc itself, taking more arguments than were given is harmless. */
#define NEXT_ARGUMENT(last, type)         \
    __extension__({                       \
        va_list rest_;                    \
        va_start(rest_, last);            \
        type next_ = va_arg(rest_, type); \
        va_end(rest_);                    \
        next_;                            \
    })

#define TAKE_ARGUMENTS(last, array)                                  \
    do {                                                             \
        va_list rest_;                                               \
        va_start(rest_, last);                                       \
        for (size_t i_ = 0; i_ < sizeof(array) / sizeof(long); i_++) \
            (array)[i_] = va_arg(rest_, long);                       \
        va_end(rest_);                                               \
    } while (0)

/* The start of a hook written in assembly: a valid target for an indirect branch. */
#if defined(__x86_64__)
#define LANDING_PAD "    endbr64\n"
#else
#define LANDING_PAD "    hint 34\n"
#endif
#define ASSEMBLY_HOOK(name)                                                                \
    ".pushsection .text\n.globl " #name "\n.type " #name ", %function\n.p2align 4\n" #name \
    ":\n" LANDING_PAD
#define ASSEMBLY_END(name) ".size " #name ", . - " #name "\n.popsection\n"

/* A hook that does `action`, and then passes the call on with `arguments`, in brackets. */
#define HOOK_AFTER(action, type, name, arguments, ...) \
    HOOK(type, name, __VA_ARGS__)                      \
    {                                                  \
        action;                                        \
        return REAL(name) arguments;                   \
    }

#endif
