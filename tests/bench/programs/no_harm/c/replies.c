/* Servers that echo each message, and so are idle until the client sends. */
#include "gate.h"
#include "server.h"

#include "common/net.h"

#include <sys/epoll.h>
#include <unistd.h>

#define POOL_SIZE 4
#define LARGE_SIZE 8192
#define WORK_AFTER_REPLY (500 * MICROSECONDS)

static char message[MESSAGE_SIZE];
static struct gate gate;
static int outgoing;

/* With the option `large`, a large write goes before each echo. */
void serve_blocking(void)
{
    static const char large[LARGE_SIZE];
    size_t large_size = option("large") ? sizeof large : 0;
    for (int fd = accept_client();;) {
        receive_all(fd, message, sizeof message);
        net_send_all(fd, large, large_size);
        send_message(fd, message);
    }
}

void serve_epoll(void)
{
    int fd = accept_client(), epoll = net_epoll();
    net_watch(epoll, EPOLL_CTL_ADD, fd, EPOLLIN, NULL);
    for (struct epoll_event event;;) {
        epoll_wait(epoll, &event, 1, -1);
        receive_all(fd, message, sizeof message);
        send_message(fd, message);
    }
}

/* One echo on each connection, until one brings no message. They inherit TCP_NODELAY. */
void serve_short(void)
{
    net_no_delay(listener);
    for (;;) {
        int fd = accept(listener, NULL, NULL);
        receive_all(fd, message, sizeof message);
        send_message(fd, message);
        close(fd);
    }
}

static void *work(void *unused)
{
    for (bool computes = option("compute");;) {
        gate.wait();
        send_message(outgoing, message);
        if (computes)
            compute(WORK_AFTER_REPLY);
    }
    return unused;
}

/*
 * One thread reads and another writes. The client is in lock-step, so one buffer is enough.
 * Options: a gate; `pool`, for several writers; `two`, for a connection in each direction;
 * `compute`, for work after each reply.
 */
void serve_workers(void)
{
    int incoming = accept_client();
    outgoing = option("two") ? accept_client() : incoming;
    gate = gate_open();
    for (int count = option("pool") ? POOL_SIZE : 1; count > 0; count--)
        start_thread(work);
    for (;;) {
        receive_all(incoming, message, sizeof message);
        gate.post();
    }
}
