/*
 * Datagrams gain from sharing a message, which the kernel cuts into segments, and hardly from
 * sharing a system call. So only those count as merged that share a message.
 */
#pragma once

#include "common/numbers.h"

#include <stdbool.h>

/* A batch reaches its receiver all at once, and must fit into a default receive buffer. */
#define BURST_DATAGRAMS 64
#define BURST_BYTES (64 << 10)

/* One datagram of a socket. */
struct datagram {
    uint32_t moment; /* differs between two that cannot be in one batch */
    uint16_t number; /* counts the socket's, and wraps */
    uint16_t size;
};

/* A batch of datagrams ends with the thread's window, a reply's turn, or the delay. */
static inline uint32_t datagram_moment(uint32_t window, uint32_t reply_turn, uint64_t now,
                                       uint64_t delay)
{
    return (uint32_t)hash_mix((uint64_t)window << 32 | reply_turn, now / larger(delay, 1));
}

/* `before` is the last one on the same path. A message has equal sizes, and a shorter last. */
static inline bool datagram_could_join(struct datagram datagram, struct datagram before)
{
    uint16_t apart = datagram.number - before.number;
    return datagram.moment == before.moment && datagram.size <= before.size &&
           2 * apart <= BURST_DATAGRAMS && 2 * apart * datagram.size <= BURST_BYTES;
}
