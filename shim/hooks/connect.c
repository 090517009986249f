/* The calls that make, connect, tune and shut down sockets. */
#include "calls/descriptor.h"
#include "calls/read.h"
#include "calls/socket_options.h"
#include "hooks/hook.h"

HOOK(int, socket, int domain, int type, int protocol)
{
    return descriptor_made_socket(REAL(socket)(domain, type, protocol), domain, type, protocol);
}

HOOK(int, accept, int listener, struct sockaddr *address, socklen_t *size)
{
    if (!read_before_accept(listener))
        return -1;
    return descriptor_accepted(REAL(accept)(listener, address, size), listener);
}

HOOK(int, accept4, int listener, struct sockaddr *address, socklen_t *size, int flags)
{
    if (!read_before_accept(listener))
        return -1;
    return descriptor_accepted(REAL(accept4)(listener, address, size, flags), listener);
}

HOOK(int, connect, int fd, const struct sockaddr *address, socklen_t size)
{
    socket_options_before_connect(fd);
    return REAL(connect)(fd, address, size);
}
GLIBC_ALIAS(connect, __connect);

HOOK(int, shutdown, int fd, int how)
{
    descriptor_shutting_down(fd, how);
    return REAL(shutdown)(fd, how);
}

HOOK(int, setsockopt, int fd, int level, int name, const void *value, socklen_t size)
{
    struct option option = {.fd = fd, .level = level, .name = name};
    socket_options_before_set(&option, value, size);
    return socket_options_after_set(&option, value, REAL(setsockopt)(fd, level, name, value, size));
}

HOOK(int, getsockopt, int fd, int level, int name, void *value, socklen_t *size)
{
    struct option option = {.fd = fd, .level = level, .name = name};
    socket_options_before_get(&option);
    return socket_options_after_get(&option, value, size,
                                    REAL(getsockopt)(fd, level, name, value, size));
}

HOOK(int, ioctl, int fd, unsigned long request, ...)
{
    long argument = NEXT_ARGUMENT(request, long);
    socket_options_before_ioctl(fd, request);
    return REAL(ioctl)(fd, request, argument);
}
