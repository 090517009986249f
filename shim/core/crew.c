#include "core/crew.h"

#include "core/config.h"
#include "core/round.h"
#include "core/thread.h"
#include "sys/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

static struct {
    _Alignas(64) _Atomic uint32_t parked; /* helpers asleep that no wake-up is meant for yet */
    _Atomic uint32_t wakeups;             /* given and not yet taken */
    _Atomic bool dismissed;
    _Atomic long tids[WRITERS_MAX];
    unsigned wanted; /* these two are the lead's own */
    unsigned running;
} crew;

/* Small, since mlockall() locks all of it. */
static size_t stack_size = 128 << 10;

void crew_start(void)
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

bool crew_start_thread(void *(*run)(void *), void *argument)
{
    int saved_errno = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return started;
}

void crew_become_writer(void)
{
    this_thread.is_writer = true;
    thread_enter();
    KERNEL(SYS_prctl, PR_SET_NAME, "writefold");
}

void crew_await_gone(long tid)
{
    if (!tid)
        return;
    /* Bounded, since a debugger can keep a dead thread, and a new one can get its id. */
    uint64_t deadline = clock_now() + SECOND;
    long process = KERNEL(SYS_getpid);
    while (KERNEL(SYS_tgkill, process, tid, 0) == 0 && clock_now() < deadline)
        kernel_sleep(CREW_POLL_PAUSE);
    /* The id goes a few instructions before the thread leaves its group. */
    kernel_sleep(CREW_POLL_PAUSE);
}

static bool take_one(_Atomic uint32_t *count)
{
    uint32_t seen = atomic_load(count);
    while (seen && !atomic_compare_exchange_weak(count, &seen, seen - 1))
        continue;
    return seen;
}

void crew_wake_one(void)
{
    if (take_one(&crew.parked)) {
        atomic_fetch_add(&crew.wakeups, 1);
        kernel_futex_wake(&crew.wakeups, 1);
    }
}

static void help(void)
{
    for (struct lane *lane = lanes; lane < lanes + atomic_load(&lane_end); lane++) {
        if (lane_length(lane) > 2)
            crew_wake_one();
        if (config_mode() == MODE_MERGE)
            round_open(lane);
        round_flush_due(lane);
    }
}

static void *run_helper(void *tid)
{
    crew_become_writer();
    atomic_store((_Atomic long *)tid, KERNEL(SYS_gettid));
    for (;;) {
        atomic_fetch_add(&crew.parked, 1);
        while (!take_one(&crew.wakeups))
            kernel_futex_wait(&crew.wakeups, 0, FOREVER);
        if (atomic_load(&crew.dismissed))
            return NULL;
        COUNT(totals[TOTAL_WRITER_WAKEUPS], 1);
        help();
    }
}

static void dismiss_all(void)
{
    atomic_store(&crew.dismissed, true);
    atomic_fetch_add(&crew.wakeups, crew.running);
    kernel_futex_wake(&crew.wakeups, INT_MAX);
    for (; crew.running; crew.running--) {
        _Atomic long *tid = &crew.tids[crew.running - 1];
        while (!atomic_load(tid))
            kernel_sleep(CREW_POLL_PAUSE);
        crew_await_gone(atomic_exchange(tid, 0));
    }
    atomic_store(&crew.parked, 0);
    atomic_store(&crew.wakeups, 0);
    atomic_store(&crew.dismissed, false);
}

void crew_resize(unsigned helpers)
{
    if (helpers == crew.wanted)
        return;
    if (helpers < crew.running)
        dismiss_all();
    crew.wanted = helpers;
    while (crew.running < helpers && crew_start_thread(run_helper, &crew.tids[crew.running]))
        crew.running++;
}

void crew_reset_in_child(void)
{
    memset(&crew, 0, sizeof crew);
}
