/* What differs from one kind of socket to the next. Each kind has a file that fills this in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define ROOM_UNTOLD (-1)

struct protocol {
    /* Connected, and not shut down for writing. */
    bool (*can_send)(int fd);
    /* Bytes that a send is sure to be allowed, short of memory pressure; or ROOM_UNTOLD. */
    int64_t (*room)(int fd);
    /* Returns the bytes that left, or -errno. */
    long (*send)(int fd, const struct msghdr *message, int flags);
    /* Sends what Nagle or MSG_MORE keeps back; `nagle` is the program's own setting. */
    void (*push)(int fd, bool nagle);
    /* Ends the connection so that the peer sees an error and not a clean end, and readers wake. */
    void (*reset)(int fd);
};
