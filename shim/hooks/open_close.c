/* The calls that hand out, copy and close descriptor numbers. */
#include "calls/descriptor.h"

#include "calls/socket_options.h"
#include "hooks/hook.h"
#include "socket/flush.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

EARLY_HOOK(AS_IS(SYS_close), int, close, int fd)
{
    descriptor_closing(fd);
    return REAL(close)(fd);
}
GLIBC_ALIAS(close, __close);

#ifdef __GLIBC__
EARLY_HOOK(AS_IS(CALL_CLOSE_RANGE), int, close_range, unsigned first, unsigned last, int flags)
{
    descriptor_closing_range(first, last, (unsigned)flags);
    return REAL(close_range)(first, last, flags);
}

/* False if there is no /proc. */
static bool close_listed(long first)
{
    long folder = KERNEL(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024];
    for (long size;
         folder >= 0 && (size = KERNEL(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (struct dirent64 *entry = (void *)entries; (char *)entry < entries + size;
             entry = (void *)((char *)entry + entry->d_reclen)) {
            uint64_t fd;
            if (value_parse_count(span_of(entry->d_name), &fd) && (long)fd >= first &&
                (long)fd != folder)
                KERNEL(SYS_close, fd);
        }
    }
    return folder >= 0 && KERNEL(SYS_close, folder) == 0;
}

static long close_from(long first)
{
    kernel_begin_calls(); /* they are the program's own */
    if (KERNEL(CALL_CLOSE_RANGE, first, UINT_MAX, 0) < 0 && !close_listed(first)) {
        struct rlimit limit = {0};
        KERNEL(SYS_getrlimit, RLIMIT_NOFILE, &limit);
        for (long fd = first; (rlim_t)fd < limit.rlim_max; fd++)
            KERNEL(SYS_close, fd);
    }
    kernel_end_calls();
    return 0;
}

EARLY_HOOK(close_from((int)a), void, closefrom, int first)
{
    first = first < 0 ? 0 : first;
    descriptor_closing_range((unsigned)first, UINT_MAX, 0);
    REAL(closefrom)(first);
}
#endif

HOOK(int, dup, int original)
{
    descriptor_duplicating(original);
    return descriptor_duplicated(REAL(dup)(original), original);
}

HOOK(int, dup2, int original, int fd)
{
    descriptor_replacing(original, fd);
    return descriptor_duplicated(REAL(dup2)(original, fd), original);
}
GLIBC_ALIAS(dup2, __dup2);

HOOK(int, dup3, int original, int fd, int flags)
{
    descriptor_replacing(original, fd);
    return descriptor_duplicated(REAL(dup3)(original, fd, flags), original);
}

EARLY_HOOK(AS_IS(SYS_fcntl), int, fcntl, int fd, int command, ...)
{
    long argument = NEXT_ARGUMENT(command, long);
    socket_options_before_fcntl(fd, command);
    return socket_options_after_fcntl(fd, command, REAL(fcntl)(fd, command, argument));
}
GLIBC_ALIAS(fcntl, fcntl64);
GLIBC_ALIAS(fcntl, __fcntl);

/* The rest only show that a number is new, in case its last close was not seen. */

EARLY_HOOK(kernel_call(SYS_openat, AT_FDCWD, a, b, c, 0, 0), int, open, const char *path, int flags,
           ...)
{
    return descriptor_opened(REAL(open)(path, flags, NEXT_ARGUMENT(flags, unsigned)));
}
GLIBC_ALIAS(open, open64);

EARLY_HOOK(AS_IS(SYS_openat), int, openat, int folder, const char *path, int flags, ...)
{
    return descriptor_opened(REAL(openat)(folder, path, flags, NEXT_ARGUMENT(flags, unsigned)));
}
GLIBC_ALIAS(openat, openat64);

#define OPENER(name, arguments, ...)                    \
    HOOK(int, name, __VA_ARGS__)                        \
    {                                                   \
        return descriptor_opened(REAL(name) arguments); \
    }

/* clang-format off */
OPENER(creat, (path, mode), const char *path, mode_t mode)
GLIBC_ALIAS(creat, creat64);
OPENER(mkstemp, (pattern), char *pattern)
GLIBC_ALIAS(mkstemp, mkstemp64);
OPENER(mkostemp, (pattern, flags), char *pattern, int flags)
GLIBC_ALIAS(mkostemp, mkostemp64);
OPENER(eventfd, (value, flags), unsigned value, int flags)
OPENER(memfd_create, (name, flags), const char *name, unsigned flags)
#ifdef __GLIBC__
OPENER(__open_2, (path, flags), const char *path, int flags)
GLIBC_ALIAS(__open_2, __open64_2);
OPENER(__openat_2, (folder, path, flags), int folder, const char *path, int flags)
GLIBC_ALIAS(__openat_2, __openat64_2);
#endif
/* clang-format on */

HOOK(int, pipe, int *ends)
{
    return descriptor_opened_pair(ends, REAL(pipe)(ends));
}

HOOK(int, pipe2, int *ends, int flags)
{
    return descriptor_opened_pair(ends, REAL(pipe2)(ends, flags));
}

HOOK(int, socketpair, int domain, int type, int protocol, int *ends)
{
    flush_await_sends();
    return descriptor_opened_pair(ends, REAL(socketpair)(domain, type, protocol, ends));
}

#ifdef __GLIBC__
EARLY_HOOK(AS_IS(CALL_PIDFD_GETFD), int, pidfd_getfd, int process, int their_fd, unsigned flags)
{
    flush_await_sends();
    return descriptor_taken(REAL(pidfd_getfd)(process, their_fd, flags));
}
#endif
