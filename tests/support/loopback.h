/*
 * Sockets on the loopback interface. For AF_UNIX, a port stands for an abstract name. Unless noted,
 * a call succeeds or ends the process.
 */
#ifndef LOOPBACK_H
#define LOOPBACK_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

/* Returns its size. */
socklen_t loopback_address(union address *address, int family, uint16_t port);
bool loopback_has_ipv6(void);
int stream_socket(int family);
/* Returns what bind() does. */
int loopback_bind(int fd, int family, uint16_t port);
/* These two bind to a free port and return it. */
uint16_t loopback_take_port(int fd, int family);
uint16_t loopback_listen(int fd, int family);
void loopback_connect(int fd, int family, uint16_t port);

void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);
void set_nonblocking(int fd, bool nonblocking);
/* Before it connects or listens: a small receive buffer. */
void narrow_window(int fd, int bytes);
void close_with_reset(int fd);
void epoll_watch(int epoll, int fd, uint32_t events, uint64_t tag);
/* Raises the limit of open files, for this process and its children. */
void need_descriptors(size_t connections);

#endif
