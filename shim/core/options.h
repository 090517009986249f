/*
 * Calls that ask about a socket or change how it behaves. Each function enters the shim by itself
 * and keeps errno. Those that take the real call's result return it.
 */
#ifndef WRITEFOLD_OPTIONS_H
#define WRITEFOLD_OPTIONS_H

#include <sys/socket.h>

struct socket;

struct option {
    int fd;
    int level;
    int name;
    struct socket *locked; /* from before the real call until after it */
};

void options_before_set(struct option *option, const void *value, socklen_t size);
int options_after_set(struct option *option, const void *value, int result);
void options_before_get(struct option *option);
int options_after_get(struct option *option, void *value, const socklen_t *size, int result);

void options_before_ioctl(int fd, unsigned long request);
void options_before_fcntl(int fd, int command);
int options_after_fcntl(int fd, int command, int result);
void options_before_connect(int fd);

#endif
