/*
 * What the two rival designs share. Producers reserve a stretch of one buffer by compare-and-swap
 * and copy side by side, while the consumer sends the other. The consumer resizes that one before
 * it swaps them. The rivals differ in how it learns that the copies are done.
 */
#ifndef MICRO_TWIN_BUFFERS_H
#define MICRO_TWIN_BUFFERS_H

#include "../../stress/support/basics.h"
#include "design.h"
#include "sys/lock.h"

#include <string.h>

/* Small enough to change by one compare-and-swap. */
struct cursor {
    uint32_t end;
    uint16_t writes;
    uint8_t order; /* the buffer has 2^order bytes */
    uint8_t side;
};

struct twins {
    _Alignas(64) _Atomic struct cursor cursor;
    char *data[2];
    _Alignas(64) struct lock consumer; /* guards the rest, and the buffer that is not in use */
    uint8_t orders[2];
    uint8_t wanted_order;
    uint32_t low_batches;
};

extern struct twins twins;

/* Puts `fresh` in force, and returns the old cursor once all that it covers has been copied. */
typedef struct cursor swap_function(struct cursor fresh);

void twins_start(swap_function *swap);
void twins_flush(bool in_background);

/* Returns the cursor just after this write, or one with no writes if there is no room. */
static inline struct cursor twins_append(const struct iovec *parts, size_t count, uint32_t size)
{
    struct cursor before = atomic_load(&twins.cursor), after;
    do {
        after = (struct cursor){before.end + size, before.writes + 1, before.order, before.side};
        if (after.writes > batch_writes || after.end > 1U << after.order)
            return (struct cursor){0};
    } while (!atomic_compare_exchange_weak(&twins.cursor, &before, after));

    char *place = twins.data[after.side] + before.end;
    for (size_t i = 0; i < count; i++)
        place = mempcpy(place, parts[i].iov_base, parts[i].iov_len);
    return after;
}

#endif
