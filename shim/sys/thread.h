/*
 * The calling thread's state, and the way into the shim.
 *
 * Locks are taken only between thread_enter() and thread_leave(). In between the thread is
 * "busy": the program's signal handlers wait (see signals.h), and any hook that is reached all the
 * same passes straight through. A vfork child is busy for its whole life.
 */
#ifndef WRITEFOLD_THREAD_H
#define WRITEFOLD_THREAD_H

#include "socket/shard.h"

enum {
    THREAD_REPLIES = 64
};

struct thread {
    struct shard *shard; /* NULL until it first enters */
    struct counters *counters;
    /* Atomic only because its own signal handlers use them too. */
    _Atomic bool busy;
    _Atomic uint64_t deferred_signals;
    _Atomic uint64_t handled_signals;
    _Atomic uintptr_t handler_frame;

    struct socket_use writing; /* its direct write, which may be cancelled or jumped out of */
    struct socket *copying;    /* locked while it reads the program's buffer, which may fault */

    bool may_hold; /* see scheduling.h */
    uint32_t scheduling_epoch;
    uint64_t scheduling_asked_at;

    bool has_unseen_load; /* see code_check.h */
    uint32_t open_loads;

    uint32_t turn;    /* changes at each wait */
    uint32_t wake;    /* changes at each sleep */
    bool times_waits; /* a socket's policy wants to know whether the next wait sleeps */
    bool is_writer;
    bool owns_shard;
    uint8_t reads_to_skip; /* before it asks again whether one ends the turn */
    uint32_t reply_count;
    int replies[THREAD_REPLIES]; /* descriptors that it has replied on in this turn */
};

extern _Thread_local struct thread this_thread;

/* Points at true, in a page that the kernel wipes for the child of any kind of fork. */
extern bool *process_is_original;

ALWAYS_INLINE void thread_count(uint64_t *counter, uint64_t amount)
{
    if (LIKELY(this_thread.owns_shard))
        __atomic_store_n(counter, *counter + amount, __ATOMIC_RELAXED);
    else
        __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

/* Adds to a field of struct counters; only between enter and leave. */
#define COUNT(field, amount) thread_count(&this_thread.counters->field, (uint64_t)(amount))

/* Call on the main thread. `on_exit` runs on each of the program's that ends after entering. */
void thread_start(void (*on_exit)(bool is_last));
void thread_reset_in_child(void);
void thread_prepare(void);
void thread_deliver_signals(void);

static inline bool thread_is_busy(void)
{
    return PEEK(this_thread.busy);
}

static inline void thread_set_busy(bool busy)
{
    /* The fences keep the compiler from moving work to where a handler could interrupt it. */
    atomic_signal_fence(memory_order_seq_cst);
    POKE(this_thread.busy, busy);
    atomic_signal_fence(memory_order_seq_cst);
}

/* False, with nothing to leave, if the thread is busy already. */
static inline bool thread_enter(void)
{
    if (UNLIKELY(thread_is_busy()))
        return false;
    thread_set_busy(true);
    if (UNLIKELY(!this_thread.shard || !*process_is_original))
        thread_prepare();
    return true;
}

static inline void thread_leave(void)
{
    thread_set_busy(false);
    if (UNLIKELY(PEEK(this_thread.deferred_signals)))
        thread_deliver_signals();
}

/* Noted before it is counted, so that a handler's longjmp in between leaves no count behind. */
static inline void thread_begin_direct_write(struct socket *socket)
{
    this_thread.writing = socket_use(socket);
    atomic_fetch_add(&socket->direct_writes, 1);
}

/* Does nothing if there is none. */
static inline void thread_end_direct_write(void)
{
    socket_end_direct_write(this_thread.writing);
    this_thread.writing.socket = NULL;
}

/* Needs the lock and reserved room. */
ALWAYS_INLINE void thread_copy_into(struct socket *socket, const struct iovec *parts, size_t count)
{
    this_thread.copying = socket;
    atomic_signal_fence(memory_order_seq_cst);
    queue_append(&socket->queue, parts, count);
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.copying = NULL;
}

/* Enters and locks. */
static inline bool thread_enter_socket(struct socket *socket)
{
    if (!thread_enter())
        return false;
    socket_lock(socket);
    return true;
}

static inline void thread_leave_socket(struct socket *socket)
{
    socket_unlock(socket);
    thread_leave();
}

#endif
