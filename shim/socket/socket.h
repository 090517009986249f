/*
 * What the shim knows of one descriptor.
 *
 * `lock` guards every field, but for the ready list's part. The atomic fields may also be peeked
 * at without it. The lock is held over copies and over system calls that cannot block, never over
 * malloc or a cancellation point, and only between thread_enter() and thread_leave().
 *
 * A background writer sends without `lock`, so that producers can go on appending: it holds
 * `send_lock` and sets `lent`. socket_lock() waits that out, so all but a plain append exclude a
 * send. That is also what keeps close from racing with one.
 *
 * Lock order: send_lock, lock, then one of a ready list's, an arena's or the settings'.
 */
#ifndef WRITEFOLD_SOCKET_H
#define WRITEFOLD_SOCKET_H

#include "policy/history.h"
#include "socket/queue.h"

/* What a send takes from the send buffer beyond its bytes. */
#define SEND_OVERHEAD 1024
#define SOCKET_BYPASS_USED 1U

enum socket_kind {
    SOCKET_UNKNOWN,
    SOCKET_OTHER_LISTENER, /* remembered only to save asking at each accept */
    SOCKET_TCP,
    SOCKET_DEMOTED, /* TCP, and direct for good */
};

enum blocking {
    BLOCKING_UNKNOWN,
    BLOCKING_YES,
    BLOCKING_NO,
};

struct ready_list;

struct socket {
    /* All that an append or the bypass reads is in the first cache line. */
    _Alignas(64) struct lock lock;
    _Atomic uint8_t kind;
    _Atomic bool holding;  /* it has bytes to flush, and is on a ready list */
    _Atomic bool was_read; /* since its last write */
    bool lent;
    uint32_t append_end;     /* appends below this offset need no decision */
    uint32_t append_writes;  /* nor do those below this count */
    _Atomic uint32_t bypass; /* see bypass.h */
    struct queue queue;
    _Atomic uint32_t direct_writes; /* under way; no batch begins beside one */
    _Atomic uint16_t generation;    /* changes when the number is closed */

    int fd;
    uint32_t room;               /* bytes that the kernel is sure to take, the held ones included */
    _Atomic uint32_t reply_turn; /* the turn in which its last reply began */
    _Atomic uint32_t bypass_wake; /* the policy's `wake`, while the bypass is open */
    uint32_t admitted; /* the settings' epoch in which it was last inspected; 0 for none */

    /* Guarded by the ready list's lock; `list` changes under both. */
    struct ready_list *list;
    struct socket *previous;
    struct socket *next;
    uint64_t ticket;
    uint64_t held_since;
    bool claimed;

    uint8_t settled_writes; /* in a row: see policy_is_settled() */
    bool holds_reply;
    bool holds_more;   /* the last held write had MSG_MORE */
    bool holds_shared; /* it was shared when its batch began */
    bool stalled;      /* what it holds is a remainder that the kernel refused */
    bool awaited;      /* a barrier has already waited for this remainder in vain */
    bool excluded;     /* by WRITEFOLD_PORTS */
    bool nagle;
    bool program_corks;
    bool orphaned; /* the parent kept a remainder of it at fork */
    bool has_written;
    bool is_shut_down;
    bool awaited_direct;    /* a write has already waited for the direct ones in vain */
    bool wrote_more;        /* its last write, held or not, had MSG_MORE */
    bool has_plain_options; /* known to have none that demotes, without asking */
    uint8_t gauge;          /* 1 + the gauge that counts it, or 0 */
    uint8_t gauge_lineage;  /* the process in which it was counted */
    _Atomic uint8_t blocking;
    int16_t error; /* that a flush consumed, and the program is still owed */
    uint32_t corked_bytes;
    uint32_t share_epoch;

    struct policy policy;
    uint32_t replied_at; /* microseconds, wrapping */
    struct lock send_lock;
};

_Static_assert(sizeof(struct socket) <= 192, "an idle socket may cost 256 bytes in all");

static inline void socket_shut_bypass(struct socket *socket)
{
    if (atomic_exchange(&socket->bypass, 0) & SOCKET_BYPASS_USED) {
        socket->policy.wake = PEEK(socket->bypass_wake);
        socket->room = socket->append_end = 0;
    }
}

static inline void socket_lock(struct socket *socket)
{
    lock_take(&socket->lock);
    if (UNLIKELY(socket->lent)) {
        lock_release(&socket->lock);
        lock_take(&socket->send_lock);
        lock_take(&socket->lock);
        lock_release(&socket->send_lock);
    }
    if (UNLIKELY(PEEK(socket->bypass)))
        socket_shut_bypass(socket);
}

static inline void socket_unlock(struct socket *socket)
{
    lock_release(&socket->lock);
}

static inline bool socket_is_tcp(struct socket *socket)
{
    return PEEK(socket->kind) >= SOCKET_TCP;
}

/* A socket as a call found it. Another thread may close it and reuse the slot during the call. */
struct socket_use {
    struct socket *socket;
    uint16_t generation;
};

static inline struct socket_use socket_use(struct socket *socket)
{
    return (struct socket_use){socket, socket ? PEEK(socket->generation) : 0};
}

static inline bool socket_use_is_current(struct socket_use use)
{
    return use.socket && PEEK(use.socket->generation) == use.generation;
}

static inline void socket_end_direct_write(struct socket_use use)
{
    if (UNLIKELY(!socket_use_is_current(use)))
        return;
    /* Not below zero: a fork may have cleared the count meanwhile. */
    _Atomic uint32_t *count = &use.socket->direct_writes;
    uint32_t seen = PEEK(*count);
    while (UNLIKELY(!atomic_compare_exchange_weak(count, &seen, seen - (seen > 0))))
        continue;
}

/* The rest need the lock, and a socket that holds nothing unless they say otherwise. */

void socket_adopt(struct socket *socket, int fd, enum socket_kind kind);
void socket_forget(struct socket *socket);
/* Forgets it because its number is no longer its own. */
void socket_close(struct socket *socket);
/* May hold bytes; they stay ahead of later writes. */
void socket_demote(struct socket *socket, enum demotion reason);
/* Needs no lock: it frees the locks, and disowns what the parent holds. */
void socket_reset_in_child(struct socket *socket);
void socket_show_in(struct socket *socket, enum gauge gauge);

/* Shared: another process may write to it too. */
bool socket_is_shared(const struct socket *socket);
void socket_mark_shared(struct socket *socket);
/* These two need no lock. */
void socket_mark_all_shared(void);
void socket_start_lineage(void);

#endif
