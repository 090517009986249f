/*
 * Calls that ask about a socket or change how it behaves. Each function enters the shim by itself
 * and keeps errno. Those that take the real call's result return it.
 */
#pragma once

#include <sys/socket.h>

struct socket;

struct option {
    int fd;
    int level;
    int name;
    struct socket *locked; /* from before the real call until after it */
};

void socket_options_before_set(struct option *option, const void *value, socklen_t size);
int socket_options_after_set(struct option *option, const void *value, int result);
void socket_options_before_get(struct option *option);
int socket_options_after_get(struct option *option, void *value, const socklen_t *size, int result);

void socket_options_before_ioctl(int fd, unsigned long request);
void socket_options_before_fcntl(int fd, int command, long argument);
int socket_options_after_fcntl(int fd, int command, long argument, int result);
void socket_options_before_connect(int fd);
