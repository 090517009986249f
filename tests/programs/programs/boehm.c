/*
 * Boehm's collector stops all threads by a signal, and one of them has a lock of malloc's. Just
 * then the main thread makes its first burst of writes.
 */
#include "../support/program.h"

#define GC_THREADS
#include <gc.h>
#include <malloc.h>
#include <stdatomic.h>

static atomic_bool malloc_is_locked, has_collected, is_over;

static void await(atomic_bool *flag)
{
    while (!*flag)
        raw_sleep_ms(1);
}

static ssize_t stay_in_malloc(void *cookie, const char *bytes, size_t size)
{
    (void)cookie, (void)bytes;
    malloc_is_locked = true;
    await(&has_collected);
    return (ssize_t)size;
}

/* malloc_stats() prints to stderr while it has the lock of the main thread's arena. */
static void *lock_malloc(void *unused)
{
    FILE *usual = stderr;
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = stay_in_malloc});
    setbuf(stderr, NULL);
    malloc_stats();
    stderr = usual;
    return unused;
}

static void *collect(void *unused)
{
    await(&malloc_is_locked);
    /* That is ample for the burst to ask for a writer. */
    raw_sleep_ms(30);
    for (; !is_over; raw_sleep_ms(1)) {
        GC_gcollect();
        has_collected = true;
    }
    return unused;
}

void program(void)
{
    GC_INIT();
    struct link *link = link_open();
    pthread_t collector, allocator;
    CHECK_THAT(pthread_create(&collector, NULL, collect, NULL), ==, 0);
    CHECK_THAT(pthread_create(&allocator, NULL, lock_malloc, NULL), ==, 0);
    await(&malloc_is_locked);
    while (GC_get_gc_no() < 20)
        link_hold(link, IN_QUEUE);
    is_over = true;
    pthread_join(collector, NULL);
    pthread_join(allocator, NULL);
    link_receive_all(link);
}
