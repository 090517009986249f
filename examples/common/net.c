#include "common/net.h"

#include "common/arguments.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define RETRY_MICROSECONDS 10000

struct sockaddr_in net_address(const char *host, unsigned port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    if (inet_pton(AF_INET, host, &address.sin_addr) != 1)
        errx(EXIT_USAGE, "\"%s\" is not an IPv4 address", host);
    return address;
}

union net_peer net_peer(const char *address, unsigned port)
{
    union net_peer peer = {.local.sun_family = AF_UNIX};
    if (strchr(address, '/')) {
        if (!memccpy(peer.local.sun_path, address, '\0', sizeof peer.local.sun_path))
            errx(EXIT_USAGE, "\"%s\" is too long for the path of a socket", address);
        return peer;
    }
    peer.inet = net_address(address, port);
    if (port == 0)
        errx(EXIT_USAGE, "--port is missing; --help lists the options");
    return peer;
}

static int open_socket(int family, int type)
{
    int fd = socket(family, type | SOCK_CLOEXEC, 0);
    if (fd < 0)
        err(EXIT_FAILURE, "cannot open a socket");
    return fd;
}

int net_listen(struct sockaddr_in address)
{
    int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
    int on = 1;
    bool picks_port = address.sin_port == 0;
    socklen_t size = sizeof address;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        err(EXIT_FAILURE, "cannot listen on %s:%u", inet_ntoa(address.sin_addr),
            ntohs(address.sin_port));
    if (picks_port) {
        printf("%u\n", ntohs(address.sin_port));
        fflush(stdout);
    }
    return fd;
}

static _Noreturn void fail_to_connect(union net_peer peer)
{
    if (peer.any.sa_family == AF_UNIX)
        err(EXIT_FAILURE, "cannot connect to %s", peer.local.sun_path);
    err(EXIT_FAILURE, "cannot connect to %s:%u", inet_ntoa(peer.inet.sin_addr),
        ntohs(peer.inet.sin_port));
}

int net_connect(union net_peer peer, double patience)
{
    for (long retries = (long)(patience * 1e6 / RETRY_MICROSECONDS);; retries--) {
        int fd = open_socket(peer.any.sa_family, SOCK_STREAM);
        if (connect(fd, &peer.any, sizeof peer.local) == 0) {
            if (peer.any.sa_family == AF_INET)
                net_no_delay(fd);
            return fd;
        }
        if ((errno != ECONNREFUSED && errno != ENOENT) || retries <= 0)
            fail_to_connect(peer);
        close(fd);
        usleep(RETRY_MICROSECONDS);
    }
}

int net_connect_datagrams(struct sockaddr_in address)
{
    int fd = open_socket(AF_INET, SOCK_DGRAM);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        fail_to_connect((union net_peer){.inet = address});
    return fd;
}

void net_no_delay(int fd)
{
    int on = 1;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
        err(EXIT_FAILURE, "cannot set TCP_NODELAY");
}

void net_send_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(fd, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EINTR)
            err(EXIT_FAILURE, "cannot send");
    }
}

uint64_t net_packets_received(int fd)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 && errno != EOPNOTSUPP)
        err(EXIT_FAILURE, "cannot read TCP_INFO");
    return info.tcpi_data_segs_in;
}

void net_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int net_epoll(void)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        err(EXIT_FAILURE, "epoll_create1");
    return epoll;
}

void net_watch(int epoll, int operation, int fd, uint32_t events, void *owner)
{
    struct epoll_event event = {.events = events, .data.ptr = owner};
    if (epoll_ctl(epoll, operation, fd, &event) != 0)
        err(EXIT_FAILURE, "epoll_ctl");
}
