#include "sys/inspect.h"

#include "common/values.h"
#include "sys/clock.h"
#include "sys/kernel.h"

#include <dirent.h>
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

enum protocol_id inspect_protocol_of(int domain, int type, int protocol)
{
    type &= ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (domain == AF_UNIX)
        return type == SOCK_STREAM ? PROTOCOL_UNIX : PROTOCOL_NONE;
    if (domain != AF_INET && domain != AF_INET6)
        return PROTOCOL_NONE;
    if (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
        return PROTOCOL_TCP;
    return type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP) ? PROTOCOL_UDP
                                                                        : PROTOCOL_NONE;
}

enum protocol_id inspect_protocol(int fd)
{
    int type = kernel_int_option(fd, SOL_SOCKET, SO_TYPE, 0);
    if (!type)
        return PROTOCOL_NONE;
    int domain = kernel_int_option(fd, SOL_SOCKET, SO_DOMAIN, 0);
    return inspect_protocol_of(
        domain, type, domain == AF_UNIX ? 0 : kernel_int_option(fd, SOL_SOCKET, SO_PROTOCOL, -1));
}

static struct sockaddr_in6 address_by(long call, int fd)
{
    struct sockaddr_in6 address = {0};
    KERNEL(call, fd, &address, &(socklen_t){sizeof address});
    return address;
}

struct sockaddr_in6 inspect_local_address(int fd)
{
    return address_by(SYS_getsockname, fd);
}

struct sockaddr_in6 inspect_peer_address(int fd)
{
    return address_by(SYS_getpeername, fd);
}

bool inspect_is_nonblocking(int fd)
{
    long flags = KERNEL(SYS_fcntl, fd, F_GETFL);
    return flags < 0 || (flags & O_NONBLOCK);
}

bool inspect_closes_on_exec(int fd)
{
    return KERNEL(SYS_fcntl, fd, F_GETFD) == FD_CLOEXEC;
}

bool inspect_is_file(int fd)
{
    struct stat status = {0};
    KERNEL(SYS_fstat, fd, &status);
    return S_ISREG(status.st_mode) || S_ISBLK(status.st_mode);
}

int32_t inspect_peer_process(int fd)
{
    struct ucred peer = {0};
    kernel_get_option(fd, SOL_SOCKET, SO_PEERCRED, &peer, sizeof peer);
    return peer.pid;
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

bool inspect_is_hung_up(int fd)
{
    return await_events(fd, 0, 0);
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

uint32_t inspect_each_descriptor(int first, uint32_t most, void (*visit)(int fd))
{
    long folder = KERNEL(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return INSPECT_UNKNOWN;
    uint32_t count = 0;
    /* On 64-bit machines, libc's entries are laid out as the kernel's are. */
    _Alignas(struct dirent) char entries[1024];
    for (long size;
         count < most && (size = KERNEL(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (struct dirent *entry = (void *)entries; (char *)entry < entries + size;
             entry = (void *)((char *)entry + entry->d_reclen)) {
            uint64_t fd;
            if (!value_parse_count(span_of(entry->d_name), &fd) || (long)fd < first ||
                (long)fd == folder)
                continue;
            count++;
            if (visit)
                visit((int)fd);
        }
    }
    KERNEL(SYS_close, folder);
    return count;
}

void inspect_read_file(const char *path, char *text, size_t size)
{
    long fd = KERNEL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? 0 : KERNEL(SYS_read, fd, text, size - 1);
    if (fd >= 0)
        KERNEL(SYS_close, fd);
    text[length > 0 ? length : 0] = '\0';
}

uint64_t inspect_read_count(const char *path, uint64_t fallback)
{
    char digits[24] = "";
    uint64_t count;
    inspect_read_file(path, digits, sizeof digits);
    return value_parse_count(span_of(digits), &count) ? count : fallback;
}

bool inspect_capabilities(long thread, struct capabilities *capabilities)
{
    uint32_t header[] = {CAPABILITY_VERSION, (uint32_t)thread};
    struct {
        uint32_t effective, permitted, inheritable;
    } halves[2] = {0};
    bool is_told = KERNEL(SYS_capget, header, halves) == 0;
    *capabilities =
        (struct capabilities){(uint64_t)halves[1].effective << 32 | halves[0].effective,
                              (uint64_t)halves[1].permitted << 32 | halves[0].permitted};
    return is_told;
}
