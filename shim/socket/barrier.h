/*
 * Flushes that concern the whole process. Only between enter and leave, with no lock held, unless
 * they say otherwise.
 *
 * A producer decides to hold under the socket's lock. So whoever forbids holding and then visits
 * every socket that is locked or holding leaves nothing behind.
 */
#pragma once

#include "common/values.h"
#include "socket/flush.h"

/* How long a remainder may keep a call waiting. */
#define PATIENCE_AT_CLOSE (10 * MILLISECOND)
#define PATIENCE (2 * SECOND)

/* Remainders stay, for the writer to retry. */
void barrier_flush_all(enum trigger trigger);
/* Waits for remainders, but only once for each; those that stay are still retried. */
void barrier_settle_all(void);
/* For when nobody will be left to retry: a remainder that stays resets its connection. */
void barrier_finish_all(enum trigger trigger);

/* Whether any socket holds bytes, or any epoll set a change. It may be called anywhere. */
bool barrier_has_work(void);

/* These enter by themselves. */
void barrier_flush_shared(const struct socket *except);
void barrier_flush_held(void);
/* What an io_uring is given may write to any socket, or close it. */
void barrier_before_ring(void);

/* Whoever wakes the thread may be another process, whose turn to write has come by then. */
static inline void barrier_before_sleeping(void)
{
    if (UNLIKELY(atomic_load(&holdings.shared_sockets)))
        barrier_flush_shared(NULL);
}

/* Before anything that could tell another process that it is its turn to write. */
static inline void barrier_before_signalling(void)
{
    this_thread.signallings++;
    barrier_before_sleeping();
}

/* Likewise, for a call on a socket that is not TCP. The socket's own bytes may stay. */
static inline void barrier_before_signalling_on(const struct socket *socket)
{
    this_thread.signallings += this_thread.last_written != socket;
    this_thread.last_written = socket;
    if (UNLIKELY(atomic_load(&holdings.shared_sockets)))
        barrier_flush_shared(socket);
}
