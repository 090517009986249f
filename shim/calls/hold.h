/* Taking a write into a socket's batch, or finding that it must go direct. */
#ifndef WRITEFOLD_HOLD_H
#define WRITEFOLD_HOLD_H

#include "sys/live_settings.h"
#include "sys/probes.h"
#include "sys/thread.h"

#include <pthread.h>

/* One write call of the program, on its way through the shim. */
struct outgoing {
    struct socket *socket;
    const struct iovec *parts; /* NULL if the call can only be passed on */
    size_t count;
    size_t size;
    int flags;
    bool is_file; /* sendfile, whose bytes can share a packet with those before */

    size_t taken;        /* bytes that are held or have left */
    int refusal;         /* why the kernel left a remainder ahead of it */
    uint32_t bypass_key; /* if writes like it may take the bypass; else 0 */
    bool must_push;      /* if it sends nothing: held bytes wait for it in the kernel */
    bool must_go_direct;
    bool room_is_untold;
    bool begins_batch;
    bool joins_replies;
    bool is_known_to_policy;
    struct policy_write seen;
};

enum hold_outcome {
    HOLD_DECIDED,       /* it took all of the write or some; or none, and has flushed */
    HOLD_NEEDS_PROCESS, /* call process_prepare_to_hold(), and then again */
    HOLD_AWAITS_DIRECT, /* give other threads' direct writes a moment to end, and call again */
};

/* Needs the lock, and no remainder. */
enum hold_outcome hold_write(struct outgoing *write);

/* The usual case, with no decision to make: the write joins a batch that has room for it. */
static inline bool hold_append(struct socket *socket, int fd, const struct iovec *parts,
                               size_t count, size_t size)
{
    if (size - 1 >= live_setting(SETTING_SMALL) || live_settings_are_stale() ||
        !this_thread.may_hold)
        return false;
    pthread_testcancel();
    if (!thread_enter())
        return false;
    lock_take(&socket->lock);
    bool fits = socket->queue.end + size <= socket->append_end &&
                socket->queue.writes < socket->append_writes && !PEEK(socket->was_read);
    if (LIKELY(fits)) {
        thread_copy_into(socket, parts, count);
        COUNT(totals[TOTAL_WRITES], 1);
        PROBE_CAPTURE(fd, size, true);
    }
    lock_release(&socket->lock);
    thread_leave();
    return fits;
}

#endif
