/*
 * A plain lock in one word; all zeros is unlocked. Taking it is sequentially consistent: a thread
 * that raises a flag and then sees the lock free knows that the next holder sees the flag.
 */
#ifndef WRITEFOLD_LOCK_H
#define WRITEFOLD_LOCK_H

#include "base/kernel.h"
#include "base/numbers.h"

enum {
    LOCK_FREE,
    LOCK_TAKEN,
    LOCK_AWAITED,
};

struct lock {
    _Atomic uint32_t state;
};

void lock_wait(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    uint32_t expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock->state, &expected, LOCK_TAKEN);
}

static inline void lock_take(struct lock *lock)
{
    if (UNLIKELY(!lock_try(lock)))
        lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
    if (UNLIKELY(atomic_exchange(&lock->state, LOCK_FREE) == LOCK_AWAITED))
        kernel_futex_wake(&lock->state, 1);
}

static inline bool lock_is_taken(struct lock *lock)
{
    return atomic_load(&lock->state) != LOCK_FREE;
}

#endif
