#include "sys/inspect.h"

#include "sys/clock.h"
#include "sys/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/time.h>

uint64_t inspect_identity(int fd)
{
    uint64_t cookie = 0;
    long result = kernel_get_option(fd, SOL_SOCKET, SO_COOKIE, &cookie, sizeof cookie);
    if (result == sizeof cookie || result == -ENOTSOCK || result == -EBADF)
        return cookie;
    /* Emulators and sandboxes have no cookies. */
    struct stat status = {0};
    KERNEL(SYS_fstat, fd, &status);
    return S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool inspect_is_nonblocking(int fd)
{
    long flags = KERNEL(SYS_fcntl, fd, F_GETFL);
    return flags < 0 || (flags & O_NONBLOCK);
}

static bool await_events(int fd, short events, uint64_t timeout)
{
    struct pollfd watched = {.fd = fd, .events = events};
    struct timespec limit = timespec_of(timeout);
    return KERNEL(SYS_ppoll, &watched, 1, &limit) > 0;
}

bool inspect_is_readable(int fd)
{
    return await_events(fd, POLLIN, 0);
}

bool inspect_await_writable(int fd, uint64_t timeout)
{
    return await_events(fd, POLLOUT, timeout);
}

uint64_t inspect_send_timeout(int fd)
{
    struct timeval limit = {0};
    kernel_get_option(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if ((!limit.tv_sec && !limit.tv_usec) || limit.tv_sec > INT_MAX)
        return FOREVER;
    return (uint64_t)limit.tv_sec * SECOND + (uint64_t)limit.tv_usec * MICROSECOND;
}
