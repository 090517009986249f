/* One connection to the relay: a non-blocking socket, and the bytes that it has not taken yet. */
#ifndef RELAY_CLIENT_H
#define RELAY_CLIENT_H

#include "common/buffer.h"
#include "relay/handshake.h"

#include <stdbool.h>

struct client {
    struct buffer input;
    struct buffer unsent;
    size_t viewer_index;
    enum handshake role;
    int fd;
    int epoll;
    bool dropped;
};

struct client *client_open(int epoll, int fd);
void client_close(struct client *client);
/* Appends to `input`. False when the connection has ended. */
bool client_receive(struct client *client);
/* One send call, unless earlier bytes still wait. Drops a client that is too far behind. */
void client_send(struct client *client, const uint8_t *data, size_t size);
void client_send_unsent(struct client *client);

#endif
