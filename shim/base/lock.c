#include "base/lock.h"

/* Long enough for a copy on another core, too short to matter when the holder is not running. */
enum {
    SPINS = 40
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

void lock_wait(struct lock *lock)
{
    for (int i = 0; i < SPINS; i++) {
        relax();
        if (PEEK(lock->state) == LOCK_FREE && lock_try(lock))
            return;
    }
    while (atomic_exchange(&lock->state, LOCK_AWAITED) != LOCK_FREE)
        kernel_futex_wait(&lock->state, LOCK_AWAITED, FOREVER);
}
