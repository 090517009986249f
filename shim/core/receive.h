/*
 * Calls that take input, and so may sleep: reads and accepts.
 *
 *     receive_begin(&call) ? receive_end(&call, the real call) : -1
 */
#ifndef WRITEFOLD_RECEIVE_H
#define WRITEFOLD_RECEIVE_H

#include "core/flush.h"
#include "core/table.h"
#include "core/turn.h"

struct receive_call {
    int fd;
    int flags;
    bool makes_descriptors;
    bool wants_bytes; /* so that a result of 0 means the end of the stream */
    /* The rest is receive_begin()'s own. */
    struct socket_use use;
    uint64_t started;
};

bool receive_prepare(struct receive_call *call);
ssize_t receive_conclude(const struct receive_call *call, ssize_t result);

/* False, with errno set, if a signal came while it flushed. */
ALWAYS_INLINE bool receive_begin(struct receive_call *call)
{
    struct socket *slot = table_slot(call->fd);
    call->use = socket_use(slot);
    if (UNLIKELY(turn_has_business() || (slot && PEEK(slot->holding))) && !receive_prepare(call))
        return false;
    if (call->makes_descriptors)
        flush_await_sends();
    return true;
}

/* Returns `result`, or -1 with the error that a flush took from the socket. */
ALWAYS_INLINE ssize_t receive_end(const struct receive_call *call, ssize_t result)
{
    if (UNLIKELY(call->started))
        turn_end_timing(call->started, result > 0 ? (uint64_t)result / 1024 : 0);
    struct socket *socket = call->use.socket;
    if (!socket || !socket_is_tcp(socket))
        return result;
    if (UNLIKELY(result <= 0))
        return receive_conclude(call, result);
    POKE(socket->was_read, true);
    return result;
}

#define RECEIVE(call, real_call) (receive_begin(call) ? receive_end(call, real_call) : -1)

/* Like receive_begin(), for an accept. */
static inline bool receive_before_accept(int listener)
{
    struct receive_call call = {.fd = listener, .makes_descriptors = true};
    return receive_begin(&call);
}

/* Before a connect, which sleeps on a blocking socket. */
void receive_before_handshake(int fd);

#endif
