/*
 * The short way for a server that cannot gain. When writes go direct and more like them would
 * teach the policy nothing, the socket's bypass opens for that kind of write. Those then take no
 * lock and touch few cache lines, which are what they cost: the kernel's work evicts them each
 * time.
 *
 *     bypass_begin(socket, size) ? bypass_end(fd, the real call) : the long way
 *
 * Taking the socket's lock shuts the bypass, and so does a change of the settings. A write counts
 * itself as under way before it looks, so whoever shuts the bypass to hold bytes knows of it.
 */
#ifndef WRITEFOLD_FAST_PATHS_H
#define WRITEFOLD_FAST_PATHS_H

#include "calls/descriptor.h"
#include "sys/live_settings.h"
#include "sys/probes.h"
#include "sys/thread.h"

#include <errno.h>

/* Not sooner: the first hold after the bypass has to ask the kernel for its room again. */
#define BYPASS_AFTER_WRITES 6

/* What a write must match. Never 0, since an epoch is odd. */
static inline uint32_t bypass_key(uint32_t epoch, bool after_read, bool small)
{
    return epoch << 3 | (uint32_t)after_read << 2 | (uint32_t)small << 1 | SOCKET_BYPASS_USED;
}

/* Needs the lock, and a socket that holds nothing and is owed no error. */
static inline void bypass_open(struct socket *socket, uint32_t key)
{
    POKE(socket->bypass, key & ~SOCKET_BYPASS_USED);
}

ALWAYS_INLINE bool bypass_begin(struct socket *socket, size_t size)
{
    bool after_read = PEEK(socket->was_read);
    bool is_small = size <= live_setting(SETTING_SMALL);
    /* Switched off, all writes are of one kind. */
    bool is_on = live_setting(SETTING_ENABLED);
    uint32_t key = bypass_key(PEEK(live_settings.epoch), is_on & after_read, is_on & is_small);
    if (UNLIKELY((PEEK(socket->bypass) | SOCKET_BYPASS_USED) != key || !size ||
                 live_settings_are_stale() || thread_is_busy() || !this_thread.counters ||
                 this_thread.writing.socket))
        return false;

    thread_begin_direct_write(socket);
    if (UNLIKELY((atomic_fetch_or(&socket->bypass, SOCKET_BYPASS_USED) | SOCKET_BYPASS_USED) !=
                 key)) {
        thread_end_direct_write();
        return false;
    }
    if (after_read) {
        POKE(socket->was_read, false);
        POKE(socket->reply_turn, this_thread.turn);
    }
    POKE(socket->bypass_wake, this_thread.wake);
    return true;
}

/* Returns `result`, and keeps errno. */
ALWAYS_INLINE ssize_t bypass_end(int fd, ssize_t result)
{
    struct socket_use use = this_thread.writing;
    thread_end_direct_write();
    thread_set_busy(true);
    COUNT(totals[TOTAL_WRITES], 1);
    COUNT(totals[TOTAL_SENDS], 1);
    COUNT(totals[TOTAL_SENT_BYTES], result > 0 ? result : 0);
    thread_leave();
    if (LIKELY(result > 0))
        PROBE_CAPTURE(fd, result, false);
    else if (result < 0)
        descriptor_note_error(use, errno, false);
    return result;
}

#endif
