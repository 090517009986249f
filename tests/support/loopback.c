#include "loopback.h"

#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define ETHERNET_SEGMENT 1400

socklen_t loopback_address(union address *address, int family, uint16_t port)
{
    if (family == AF_UNIX) {
        address->local = (struct sockaddr_un){.sun_family = AF_UNIX};
        return offsetof(struct sockaddr_un, sun_path) + 1 +
               (socklen_t)sprintf(address->local.sun_path + 1, "writefold-test-%u", port);
    }
    if (family == AF_INET6) {
        address->v6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
        return sizeof address->v6;
    }
    address->v4 = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return sizeof address->v4;
}

int loopback_bind(int fd, int family, uint16_t port)
{
    union address address;
    socklen_t length = loopback_address(&address, family, port);
    return bind(fd, &address.any, length);
}

bool loopback_has_ipv6(void)
{
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    if (fd < 0)
        return false;
    bool bound = loopback_bind(fd, AF_INET6, 0) == 0;
    close(fd);
    return bound;
}

int stream_socket(int family)
{
    return MUST(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

/* Other tests take names too, so it tries one after the other. */
static uint16_t bind_to_free_name(int fd)
{
    static atomic_uint tries;
    for (;;) {
        uint16_t name = (uint16_t)((unsigned)getpid() * 251 + tries++);
        if (loopback_bind(fd, AF_UNIX, name) == 0)
            return name;
        CHECK_THAT(errno, ==, EADDRINUSE);
    }
}

uint16_t loopback_take_port(int fd, int family)
{
    if (family == AF_UNIX)
        return bind_to_free_name(fd);
    MUST(loopback_bind(fd, family, 0));
    union address address = {0};
    MUST(getsockname(fd, &address.any, &(socklen_t){sizeof address}));
    return ntohs(family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
}

uint16_t loopback_listen(int fd, int family)
{
    uint16_t port = loopback_take_port(fd, family);
    MUST(listen(fd, SOMAXCONN));
    return port;
}

void loopback_connect(int fd, int family, uint16_t port)
{
    union address address;
    socklen_t length = loopback_address(&address, family, port);
    if (connect(fd, &address.any, length) == 0)
        return;
    int error = errno;
    if (error == EINPROGRESS) {
        MUST(poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1));
        error = get_option(fd, SOL_SOCKET, SO_ERROR);
    }
    if (error)
        fail("connect to port %u: %s", port, strerror(error));
}

void set_option(int fd, int level, int name, int value)
{
    MUST(setsockopt(fd, level, name, &value, sizeof value));
}

int get_option(int fd, int level, int name)
{
    int value = 0;
    MUST(getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}));
    return value;
}

void set_nonblocking(int fd, bool nonblocking)
{
    int flags = MUST(fcntl(fd, F_GETFL));
    MUST(fcntl(fd, F_SETFL, nonblocking ? flags | O_NONBLOCK : flags & ~O_NONBLOCK));
}

void narrow_window(int fd, int bytes)
{
    set_option(fd, SOL_SOCKET, SO_RCVBUF, bytes);
    /* A window smaller than loopback's own segment would open only on timers. */
    set_option(fd, IPPROTO_TCP, TCP_MAXSEG, ETHERNET_SEGMENT);
}

void close_with_reset(int fd)
{
    struct linger at_once = {.l_onoff = 1};
    MUST(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
    MUST(close(fd));
}

void epoll_watch(int epoll, int fd, uint32_t events, uint64_t tag)
{
    struct epoll_event event = {.events = events, .data.u64 = tag};
    MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

void need_descriptors(size_t connections)
{
    size_t needed = connections + 64;
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NOFILE, &limit));
    if (limit.rlim_max < needed)
        fail("%zu connections need %zu open files, and `ulimit -Hn` allows %llu", connections,
             needed, (unsigned long long)limit.rlim_max);
    limit.rlim_cur = limit.rlim_max;
    MUST(setrlimit(RLIMIT_NOFILE, &limit));
}
