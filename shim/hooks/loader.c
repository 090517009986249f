/* dlopen. A library loaded with RTLD_DEEPBIND writes and closes past every hook. */
#include "core/process.h"
#include "hooks/hook.h"

#include <dlfcn.h>

#ifdef __GLIBC__
REAL_SYMBOL(real_dlopen, "dlopen", NULL);

__attribute__((used)) void *loader_before_dlopen(const char *path, int flags);

/* Returns the real function. */
void *loader_before_dlopen(const char *path, int flags)
{
    if (path && (flags & RTLD_DEEPBIND))
        process_retire(DEMOTION_DEEPBIND);
    return real_address(&real_dlopen);
}

/* It must be reached by a jump: dlopen takes its search path from the return address. */
/* clang-format off */
__asm__(ASSEMBLY_HOOK(dlopen)
#if defined(__x86_64__)
        "    push %rdi\n"
        "    push %rsi\n"
        "    push %rax\n"
        "    call loader_before_dlopen\n"
        "    pop %rsi\n"
        "    pop %rsi\n"
        "    pop %rdi\n"
        "    jmp *%rax\n"
#else
        "    stp x29, x30, [sp, -32]!\n"
        "    stp x0, x1, [sp, 16]\n"
        "    bl loader_before_dlopen\n"
        "    mov x16, x0\n"
        "    ldp x0, x1, [sp, 16]\n"
        "    ldp x29, x30, [sp], 32\n"
        "    br x16\n"
#endif
        ASSEMBLY_END(dlopen));
/* clang-format on */
#endif
