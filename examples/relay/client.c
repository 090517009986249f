#include "relay/client.h"

#include "common/net.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define READ_SIZE (64 * 1024)
#define UNSENT_MAX (16 * 1024 * 1024)

struct client *client_open(int epoll, int fd)
{
    struct client *client = allocate(1, sizeof *client);
    client->fd = fd;
    client->epoll = epoll;
    net_watch(epoll, EPOLL_CTL_ADD, fd, EPOLLIN, client);
    return client;
}

void client_close(struct client *client)
{
    close(client->fd);
    buffer_free(&client->input);
    buffer_free(&client->unsent);
    free(client);
}

bool client_receive(struct client *client)
{
    static uint8_t chunk[READ_SIZE];
    ssize_t size = recv(client->fd, chunk, sizeof chunk, 0);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR;
    buffer_append(&client->input, chunk, (size_t)size);
    return size > 0;
}

/* The event that the shutdown raises closes the client, when nothing else refers to it. */
static void drop(struct client *client)
{
    client->dropped = true;
    shutdown(client->fd, SHUT_RDWR);
}

static size_t try_send(struct client *client, const uint8_t *data, size_t size)
{
    ssize_t sent = send(client->fd, data, size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        drop(client);
    return sent < 0 ? 0 : (size_t)sent;
}

void client_send(struct client *client, const uint8_t *data, size_t size)
{
    if (client->dropped)
        return;
    size_t sent = 0;
    if (client->unsent.length == 0) {
        sent = try_send(client, data, size);
        if (sent == size)
            return;
        net_watch(client->epoll, EPOLL_CTL_MOD, client->fd, EPOLLIN | EPOLLOUT, client);
    }
    buffer_append(&client->unsent, data + sent, size - sent);
    if (client->unsent.length > UNSENT_MAX)
        drop(client);
}

void client_send_unsent(struct client *client)
{
    buffer_consume(&client->unsent, try_send(client, client->unsent.data, client->unsent.length));
    if (client->unsent.length == 0) {
        buffer_free(&client->unsent);
        net_watch(client->epoll, EPOLL_CTL_MOD, client->fd, EPOLLIN, client);
    }
}
