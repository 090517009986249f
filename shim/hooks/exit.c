/* The ways out of a program that run no destructor. */
#include "hooks/hook.h"
#include "process/lifecycle.h"
#include "socket/barrier.h"

#include <unistd.h>

#define LAST_CALL(action, name, arguments, ...) \
    HOOK(void, name, __VA_ARGS__)               \
    {                                           \
        action;                                 \
        REAL(name) arguments;                   \
    }

#define EXEC(name, arguments, ...) \
    UNVERSIONED(int, name, return WHILE_BANNED(process_before_exec(), real arguments), __VA_ARGS__)

typedef char *const strings[];

/* clang-format off */
LAST_CALL(process_end(), _exit, (status), int status)
LAST_CALL(process_end(), _Exit, (status), int status)
#if defined(__x86_64__)
TWO_VERSIONS("GLIBC_2.10", "GLIBC_2.24", void, quick_exit, (process_end(), real(status)), int status)
#else
TWO_VERSIONS("GLIBC_2.17", "GLIBC_2.24", void, quick_exit, (process_end(), real(status)), int status)
#endif
/* A handler of SIGABRT may jump out and go on, so these are not the end for certain. */
LAST_CALL(barrier_flush_held(), abort, (), void)
LAST_CALL(barrier_flush_held(), __assert_fail, (claim, file, line, function),
          const char *claim, const char *file, unsigned line, const char *function)

EXEC(execve, (path, words, environment), const char *path, strings words, strings environment)
EXEC(execv, (path, words), const char *path, strings words)
EXEC(execvp, (name, words), const char *name, strings words)
EXEC(execvpe, (name, words, environment), const char *name, strings words, strings environment)
EXEC(fexecve, (fd, words, environment), int fd, strings words, strings environment)
#ifdef __GLIBC__
EARLY_HOOK(AS_IS(SYS_execveat), int, execveat, int folder, const char *path, strings words,
           strings environment, int flags)
{
    return WHILE_BANNED(process_before_exec(),
                        REAL(execveat)(folder, path, words, environment, flags));
}
#endif
/* Its parent leaves by an _exit inside libc. */
HOOK_AFTER(process_resume(process_before_exec()), int, daemon, (keep_directory, keep_streams),
           int keep_directory, int keep_streams)
/* clang-format on */

enum list_kind {
    LIST_WITH_PATH,
    LIST_WITH_NAME,
    LIST_WITH_ENVIRONMENT,
};

static int exec_list(enum list_kind kind, const char *program, const char *first, va_list rest)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *words[count];
    words[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(rest, char *);
    char *const *environment = kind == LIST_WITH_ENVIRONMENT ? va_arg(rest, char **) : environ;

    bool banned = process_before_exec();
    int result = kind == LIST_WITH_NAME ? REAL(execvp)(program, words)
                                        : REAL(execve)(program, words, environment);
    process_resume(banned);
    return result;
}

#define EXEC_LIST(name, kind)                                         \
    HOOK_ONLY(int, name, const char *program, const char *first, ...) \
    {                                                                 \
        va_list rest;                                                 \
        va_start(rest, first);                                        \
        int result = exec_list(kind, program, first, rest);           \
        va_end(rest);                                                 \
        return result;                                                \
    }

EXEC_LIST(execl, LIST_WITH_PATH)
EXEC_LIST(execlp, LIST_WITH_NAME)
EXEC_LIST(execle, LIST_WITH_ENVIRONMENT)
