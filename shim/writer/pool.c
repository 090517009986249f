#include "writer/pool.h"

#include "policy/modes.h"
#include "sys/clock.h"
#include "sys/libpthread.h"
#include "sys/live_settings.h"
#include "sys/thread.h"
#include "writer/window.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>

static struct {
    _Alignas(64) _Atomic uint32_t parked; /* helpers asleep that no wake-up is meant for yet */
    _Atomic uint32_t wakeups;             /* given and not yet taken */
    _Atomic bool dismissed;
    _Atomic long tids[WRITERS_MAX];
    unsigned wanted; /* these two are the first writer's own */
    unsigned running;
} pool;

/* Small, since mlockall() locks all of it. */
static size_t stack_size = 128 << 10;

void pool_start(void)
{
#ifdef __GLIBC__
    /* glibc takes the program's thread-local data out of the stack, and only it knows how much. */
    size_t (*least_size)(const pthread_attr_t *) = dlsym(RTLD_NEXT, "__pthread_get_minstack");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    stack_size = least_size ? stack_size + least_size(&attributes) : 0;
    (void)dlerror();
#endif
}

bool pool_start_thread(void *(*run)(void *), void *argument)
{
    int saved_errno = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    LIBPTHREAD(pthread_sigmask)(SIG_SETMASK, &all, &before);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size)
        LIBPTHREAD(pthread_attr_setstacksize)(&attributes, stack_size);
    bool started = LIBPTHREAD(pthread_create)(&thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        LIBPTHREAD(pthread_detach)(thread);
    LIBPTHREAD(pthread_sigmask)(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return started;
}

void pool_become_writer(void)
{
    this_thread.is_writer = true;
    thread_enter();
    KERNEL(SYS_prctl, PR_SET_NAME, "writefold");
}

void pool_await_gone(long tid)
{
    if (!tid)
        return;
    /* Bounded, since a debugger can keep a dead thread, and a new one can get its id. */
    uint64_t deadline = clock_now() + SECOND;
    long process = KERNEL(SYS_getpid);
    while (KERNEL(SYS_tgkill, process, tid, 0) == 0 && clock_now() < deadline)
        kernel_sleep(POOL_POLL_PAUSE);
    /* The id goes a few instructions before the thread leaves its group. */
    kernel_sleep(POOL_POLL_PAUSE);
}

static bool take_one(_Atomic uint32_t *count)
{
    uint32_t seen = atomic_load(count);
    while (seen && !atomic_compare_exchange_weak(count, &seen, seen - 1))
        continue;
    return seen;
}

void pool_wake_one(void)
{
    if (take_one(&pool.parked)) {
        atomic_fetch_add(&pool.wakeups, 1);
        kernel_futex_wake(&pool.wakeups, 1);
    }
}

static void help(void)
{
    for (struct shard *shard = shards; shard < shards + atomic_load(&shard_end); shard++) {
        if (shard_length(shard) > 2)
            pool_wake_one();
        if (modes[live_mode()].sends_at_once)
            window_end(shard);
        window_flush_due(shard);
    }
}

static void *run_helper(void *tid)
{
    pool_become_writer();
    atomic_store((_Atomic long *)tid, KERNEL(SYS_gettid));
    for (;;) {
        atomic_fetch_add(&pool.parked, 1);
        while (!take_one(&pool.wakeups))
            kernel_futex_wait(&pool.wakeups, 0, FOREVER);
        if (atomic_load(&pool.dismissed))
            return NULL;
        COUNT(totals[TOTAL_WRITER_WAKEUPS], 1);
        help();
    }
}

static void dismiss_all(void)
{
    atomic_store(&pool.dismissed, true);
    atomic_fetch_add(&pool.wakeups, pool.running);
    kernel_futex_wake(&pool.wakeups, INT_MAX);
    for (; pool.running; pool.running--) {
        _Atomic long *tid = &pool.tids[pool.running - 1];
        while (!atomic_load(tid))
            kernel_sleep(POOL_POLL_PAUSE);
        pool_await_gone(atomic_exchange(tid, 0));
    }
    atomic_store(&pool.parked, 0);
    atomic_store(&pool.wakeups, 0);
    atomic_store(&pool.dismissed, false);
}

void pool_resize(unsigned helpers)
{
    if (helpers == pool.wanted)
        return;
    if (helpers < pool.running)
        dismiss_all();
    pool.wanted = helpers;
    while (pool.running < helpers && pool_start_thread(run_helper, &pool.tids[pool.running]))
        pool.running++;
}

void pool_reset_in_child(void)
{
    memset(&pool, 0, sizeof pool);
}
