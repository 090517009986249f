/* Every way to read and to wait. */
#include "../support/companion.h"
#include "actor.h"
#include "tests/support/loopback.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static int await_by_epoll(int fd, int timeout, bool with_mask)
{
    int epoll = MUST(epoll_create1(EPOLL_CLOEXEC));
    epoll_watch(epoll, fd, EPOLLIN, 0);
    struct epoll_event event;
    int ready = with_mask ? epoll_pwait(epoll, &event, 1, timeout, NULL)
                          : epoll_wait(epoll, &event, 1, timeout);
    MUST(close(epoll));
    return ready;
}

int await_input(struct actor *actor, int fd, bool block)
{
    int timeout = block ? -1 : 0;
    struct timespec *precise_timeout = block ? NULL : &(struct timespec){0};
    struct pollfd wanted = {.fd = fd, .events = POLLIN};
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);

    switch (roll_below(&actor->dice, 6)) {
    case 0:
        return poll(&wanted, 1, timeout);
    case 1:
        return ppoll(&wanted, 1, precise_timeout, NULL);
    case 2:
        return select(fd + 1, &set, NULL, NULL, block ? NULL : &(struct timeval){0});
    case 3:
        return pselect(fd + 1, &set, NULL, NULL, precise_timeout, NULL);
    default:
        return await_by_epoll(fd, timeout, one_in(&actor->dice, 2));
    }
}

static ssize_t read_somehow(struct actor *actor, int fd, void *buffer, size_t length)
{
    struct iovec part = {buffer, length};
    switch (roll_below(&actor->dice, 5)) {
    case 0:
        return read(fd, buffer, length);
    case 1:
        return readv(fd, &part, 1);
    case 2:
        return recv(fd, buffer, length, 0);
    case 3:
        return recvfrom(fd, buffer, length, 0, NULL, NULL);
    default:
        return recvmsg(fd, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, 0);
    }
}

/* The reply comes only once the peer has every byte so far. */
void request_and_reply(struct actor *actor, struct connection *connection)
{
    struct link *link = connection->link;
    size_t length = roll_between(&actor->dice, 1, REPLY_MAX);
    link->reply_length = length;
    put_cue(actor, connection, CUE_REPLY);

    /* The reply may come in pieces, so from here on the dice depend on timing. */
    for (size_t got = 0; got < length;) {
        int fd = any_name(actor, connection);
        if ((connection->nonblocking || one_in(&actor->dice, 2)) &&
            await_input(actor, fd, true) != 1)
            actor_fail(actor, "a wait without a time-out ended with nothing ready");
        ssize_t more = read_somehow(actor, fd, actor->scratch + got, REPLY_MAX);
        if (more <= 0)
            actor_fail(actor, "the reply could not be read");
        got += (size_t)more;
    }
    if (memcmp(actor->scratch, board->pattern + pattern_index(link, link->cue_at), length) != 0)
        actor_fail(actor, "the reply is wrong");
    semaphore_take(&link->acted);
    observe(actor, "bytes that the peer had when it replied", (long)link->received);
}

void look_for_input(struct actor *actor, struct connection *connection)
{
    int fd = any_name(actor, connection);
    if (one_in(&actor->dice, 4))
        observe_call(actor, "a read of nothing", recv(fd, actor->scratch, 1, MSG_DONTWAIT));
    else
        observe_call(actor, "a poll of nothing", await_input(actor, fd, false));
}

void nap(struct actor *actor, struct connection *connection)
{
    (void)connection;
    struct timespec span = {.tv_nsec = (long)roll_below(&actor->dice, 300 * MICROSECOND)};
    if (one_in(&actor->dice, 3))
        observe_call(actor, "usleep", usleep((useconds_t)(span.tv_nsec / 1000)));
    else if (one_in(&actor->dice, 2))
        observe_call(actor, "nanosleep", nanosleep(&span, NULL));
    else
        observe(actor, "clock_nanosleep", clock_nanosleep(CLOCK_MONOTONIC, 0, &span, NULL));
}
