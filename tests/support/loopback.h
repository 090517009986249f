/* TCP sockets on the loopback interface. Unless noted, a call succeeds or ends the process. */
#ifndef LOOPBACK_H
#define LOOPBACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool loopback_has_ipv6(void);
int tcp_socket(int family);
/* Returns what bind() does. */
int loopback_bind(int fd, int family, uint16_t port);
/* Listens on a free port and returns it. */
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
