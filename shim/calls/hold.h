/* Asks the policy about a write, checks that holding is safe, and does what follows. */
#pragma once

#include "socket/socket.h"

/* One write call of the program. */
struct outgoing {
    struct socket *socket;
    int fd;
    int flags;
    const struct iovec *parts; /* NULL if the call can only be passed on */
    size_t count;
    size_t size;
    bool is_file; /* sendfile, whose bytes can share a packet with those before */
    bool must_go_direct;

    /* What has become of it. */
    bool must_push; /* if it sends nothing: held bytes wait for it in the kernel */
    bool room_is_untold;
    bool begins_batch;
    bool ends_with_turn; /* the socket has a reply to flush, or a push to make, by then */
    bool is_seen;
    int refusal;         /* why the kernel left a remainder ahead of it */
    uint32_t bypass_key; /* if writes like it may take the bypass; else 0 */
    uint64_t timed_from; /* if it is a sample of what a send costs; else 0 */
    size_t taken;        /* bytes that are held or have left */
};

enum hold_outcome {
    HOLD_DECIDED,       /* it took all of the write or some; or none, and has flushed */
    HOLD_NEEDS_PROCESS, /* call process_prepare_to_hold(), and then again */
    HOLD_AWAITS_DIRECT, /* give other threads' direct writes a moment to end, and call again */
};

/* Needs the lock, and no remainder. It fills in `seen` at its first call for a write. */
enum hold_outcome hold_write(struct outgoing *write, struct policy_write *seen);
