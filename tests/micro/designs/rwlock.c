/* Producers share a reader-writer lock; the consumer takes it alone, just to swap the buffers. */
#include "twin_buffers.h"

#include <pthread.h>

/* glibc's default would let eight producers starve the consumer. */
static _Alignas(64) pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static uint32_t append(const struct iovec *parts, size_t count, uint32_t size)
{
    pthread_rwlock_rdlock(&lock);
    struct cursor cursor = twins_append(parts, count, size);
    pthread_rwlock_unlock(&lock);
    return cursor.writes;
}

static struct cursor swap(struct cursor fresh)
{
    pthread_rwlock_wrlock(&lock);
    struct cursor old = atomic_exchange(&twins.cursor, fresh);
    pthread_rwlock_unlock(&lock);
    return old;
}

static void start(void)
{
    twins_start(swap);
}

const struct design rwlock_design = {"rwlock", start, append, twins_flush};
