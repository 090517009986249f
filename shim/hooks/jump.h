/*
 * A hook that jumps to the real function, with the caller's own arguments and return address. It
 * serves for a function of any signature, and for one that looks at who calls it.
 *
 * JUMPING_HOOK(name) first calls before_name(a, b, c, return_address), with the first three integer
 * arguments. That returns the function to jump to.
 */
#pragma once

#include "hooks/hook.h"

#if defined(__x86_64__)
#define JUMP_AFTER(function) "    lea " #function "(%rip), %r11\n    jmp jump_after_call\n"
#else
#define JUMP_AFTER(function) "    adr x9, " #function "\n    b jump_after_call\n"
#endif

#define JUMPING_ALIAS(name, other) \
    __asm__(ASSEMBLY_HOOK(#other) JUMP_AFTER(before_##name) ASSEMBLY_END(#other))
#define JUMPING_HOOK(name) JUMPING_ALIAS(name, name)

#define BEFORE_JUMP(action, name)                 \
    REAL_SYMBOL(real_##name, #name);              \
    FOR_ASSEMBLY void *before_##name(long first); \
    void *before_##name(long first)               \
    {                                             \
        (void)first;                              \
        action;                                   \
        return real_address(&real_##name);        \
    }

/* One that does `action`, which may use the first argument as `first`. */
#define JUMPING_HOOK_AFTER(action, name) BEFORE_JUMP(action, name) JUMPING_HOOK(name)

/* For a name such as `link` or `err`, which a library may well use for something of its own. Only
 * a reference to glibc's version of the name finds the hook. */
#ifdef __GLIBC__
#define COMMON_WORD_HOOK_AFTER(action, name)                       \
    BEFORE_JUMP(action, name)                                      \
    __asm__(ASSEMBLY_HOOK("hook_" #name) JUMP_AFTER(before_##name) \
                ASSEMBLY_END("hook_" #name) ".symver hook_" #name ", " #name "@" FIRST_VERSION)
#else
#define COMMON_WORD_HOOK_AFTER JUMPING_HOOK_AFTER
#endif
