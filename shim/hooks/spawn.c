/* The ways to make a process that run no fork handler. */
#include "core/fork.h"
#include "hooks/hook.h"

#include <sched.h>
#include <spawn.h>
#include <stdio.h>

#define SPAWN(name)                                                                               \
    HOOK(int, name, pid_t *child, const char *program, const posix_spawn_file_actions_t *actions, \
         const posix_spawnattr_t *attributes, char *const words[], char *const environment[])     \
    {                                                                                             \
        fork_prepare();                                                                           \
        int result = REAL(name)(child, program, actions, attributes, words, environment);         \
        fork_resume_parent();                                                                     \
        return result;                                                                            \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

/* clang-format off */
HOOK_AFTER(fork_share_sockets(), int, system, (command), const char *command)
HOOK_AFTER(fork_share_sockets(), FILE *, popen, (command, mode),
           const char *command, const char *mode)
/* clang-format on */

HOOK(pid_t, _Fork, void)
{
    fork_prepare();
    return (pid_t)fork_resume(REAL(_Fork)());
}

struct child_start {
    int (*run)(void *);
    void *argument;
};

static int start_in_our_memory(void *argument)
{
    const struct child_start *start = argument;
    fork_enter_vfork_child();
    return start->run(start->argument);
}

HOOK(int, clone, int (*run)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *tls = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);

    struct child_start start = {run, argument};
    if (fork_can_follow((unsigned)flags) && (flags & CLONE_VM) && run) {
        run = start_in_our_memory;
        argument = &start;
    }
    bool was_busy = fork_before_vfork();
    int result = REAL(clone)(run, stack, flags, argument, parent_tid, tls, child_tid);
    fork_after_vfork(0, was_busy);
    return result;
}

/*
 * A vfork child returns first and overwrites the stack, so no C function can wrap the call. The
 * return address and fork_before_vfork()'s result wait in registers, which each process has.
 */
#define TEXT_OF(value) #value
#define TEXT(macro) TEXT_OF(macro)

/* clang-format off */
__asm__(ASSEMBLY_HOOK(vfork)
#if defined(__x86_64__)
        "    push %rax\n"
        "    call fork_before_vfork\n"
        "    movzbl %al, %esi\n"
        "    pop %rax\n"
        "    pop %rdx\n"
        "    mov $" TEXT(SYS_vfork) ", %eax\n"
        "    syscall\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    push %rdx\n"
        "    mov %rax, %rdi\n"
        "    jmp fork_after_vfork\n"
        "1:  push %rdx\n"
        "    push %rdx\n"
        "    call fork_enter_vfork_child\n"
        "    pop %rdx\n"
        "    pop %rdx\n"
        /* No `ret`, which would pop the shadow stack that the parent still needs. */
        "    jmp *%rdx\n"
#else
        "    stp x29, x30, [sp, -16]!\n"
        "    bl fork_before_vfork\n"
        "    ldp x29, x30, [sp], 16\n"
        "    mov w9, w0\n"
        "    mov x0, 0x4111\n" /* CLONE_VM | CLONE_VFORK | SIGCHLD */
        "    mov x1, 0\n"
        "    mov x8, " TEXT(SYS_clone) "\n"
        "    svc 0\n"
        "    cbz x0, 1f\n"
        "    mov w1, w9\n"
        "    b fork_after_vfork\n"
        "1:  b fork_enter_vfork_child\n"
#endif
#ifdef __GLIBC__
        ".globl __vfork\n"
        ".set __vfork, vfork\n"
#endif
        ASSEMBLY_END(vfork));
/* clang-format on */
