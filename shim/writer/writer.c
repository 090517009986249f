#include "writer/writer.h"

#include "process/crash.h"
#include "process/handlers.h"
#include "process/lifecycle.h"
#include "socket/barrier.h"
#include "sys/clock.h"
#include "sys/log.h"
#include "sys/thread.h"
#include "writer/pool.h"
#include "writer/timer.h"

#define LINGER SECOND
#define MOST_STOPS_A_SECOND 32
#define PAUSE_AFTER_FAILED_START (100 * MILLISECOND)
/* For this long after a write the first writer wakes once a window, which spares producers waking
 * it. */
#define TICKING (4 * MILLISECOND)

enum state {
    STATE_ABSENT,
    STATE_RUNNING,
    STATE_LEAVING,
};

static struct {
    _Alignas(64) _Atomic uint32_t state;
    _Atomic bool parked; /* it would sleep through a new window */
    _Atomic bool must_stop;
    _Atomic bool has_run;
    _Atomic bool is_preparing;
    _Atomic uint32_t bell;
    _Atomic long tid;
    struct lock start_lock;
    /* Under start_lock. */
    uint64_t no_start_before;
    uint64_t stops_counted_until;
    unsigned stops;
} first;

bool writer_is_running(void)
{
    return atomic_load(&first.state) == STATE_RUNNING;
}

bool writer_has_run(void)
{
    return atomic_load(&first.has_run);
}

void writer_wake(void)
{
    atomic_fetch_add(&first.bell, 1);
    kernel_futex_wake(&first.bell, 1);
}

void writer_notify(void)
{
    if (atomic_load(&first.parked) && atomic_exchange(&first.parked, false))
        writer_wake();
    else if (live_mode() == MODE_MERGE)
        pool_wake_one();
}

/* False if a remainder keeps it. */
static bool try_to_leave(void)
{
    atomic_store(&first.state, STATE_LEAVING);
    barrier_flush_all(TRIGGER_WINDOW);
    if (atomic_load(&holdings.refused_sockets) && !atomic_load(&first.must_stop)) {
        atomic_store(&first.state, STATE_RUNNING);
        return false;
    }
    return true;
}

static void sleep_until(uint64_t wake_at, uint32_t bell, const struct timer *timer)
{
    uint64_t timeout = excess(wake_at, clock_now());
    if (!timeout)
        return;
    bool parks = live_mode() == MODE_MERGE || timeout > live_setting(SETTING_DELAY);
    /* Parking and then looking pairs with a producer's listing and then looking. */
    if (parks)
        atomic_store(&first.parked, true);
    if (!parks || !timer_has_news(timer)) {
        kernel_futex_wait(&first.bell, bell, timeout);
        COUNT(totals[TOTAL_WRITER_WAKEUPS], 1);
    }
    if (parks)
        atomic_store(&first.parked, false);
}

static void serve(void)
{
    struct timer timer = {.active_at = clock_now()};
    uint64_t trim_at = timer.active_at + LINGER;
    for (;;) {
        uint32_t bell = atomic_load(&first.bell);
        barrier_refresh_settings();
        pool_resize((unsigned)live_setting(SETTING_WRITERS) - 1);
        POKE(first.is_preparing, true);
        uint64_t prepare_at = process_prepare_in_background();
        POKE(first.is_preparing, false);
        uint64_t wake_at = smaller(prepare_at, timer_flush_due(&timer));
        if (prepare_at != FOREVER)
            timer.active_at = clock_now();

        uint64_t now = clock_now();
        uint64_t idle_for = excess(now, timer.active_at);
        bool is_done = wake_at == FOREVER && idle_for >= LINGER;
        if ((is_done || atomic_load(&first.must_stop)) && try_to_leave())
            return;
        if (now >= trim_at) {
            memory_trim();
            trim_at = now + LINGER;
        }
        uint64_t delay = live_setting(SETTING_DELAY);
        if (live_mode() != MODE_MERGE && idle_for + delay <= TICKING && delay >= TICKING / 16)
            wake_at = smaller(wake_at, now + delay);
        sleep_until(smaller(wake_at, timer.active_at + LINGER), bell, &timer);
    }
}

static void *run_first_writer(void *unused)
{
    pool_become_writer();
    while (atomic_load(&first.state) == STATE_ABSENT)
        kernel_futex_wait(&first.state, STATE_ABSENT, FOREVER);
    /* So that waiting for this first writer to be gone covers every earlier one. */
    pool_await_gone(atomic_exchange(&first.tid, KERNEL(SYS_gettid)));
    serve();
    pool_resize(0);
    crash_unguard(ALL_SIGNALS);
    shards_close_arenas();
    memory_unmap_spares();
    log_line(LOG_LEVEL_DEBUG, "the writer has ended", "");
    /* If this was the last thread, the program's exit handlers run on it. */
    thread_leave();
    atomic_store(&first.state, STATE_ABSENT);
    return unused;
}

static void start_first_writer(void)
{
    uint64_t now = clock_now();
    if (now < first.no_start_before || atomic_load(&holding_bans))
        return;
    atomic_store(&first.must_stop, false);
    if (pool_start_thread(run_first_writer, NULL)) {
        /* Only now: a write held for a thread that failed to start would have no bound. */
        atomic_store(&first.has_run, true);
        atomic_store(&first.state, STATE_RUNNING);
        kernel_futex_wake(&first.state, 1);
        log_line(LOG_LEVEL_DEBUG, "the writer has started", "");
    } else {
        first.no_start_before = now + PAUSE_AFTER_FAILED_START;
        log_line(LOG_LEVEL_INFO, "no thread to be had for the writer; writes go direct", "");
    }
}

bool writer_start(void)
{
    if (!this_thread.is_writer && !signals_in_handler() && lock_try(&first.start_lock)) {
        if (atomic_load(&first.state) == STATE_ABSENT)
            start_first_writer();
        lock_release(&first.start_lock);
    }
    return writer_is_running();
}

/* A program that changes its user for each request would pay for a new thread each time. */
static void count_stop(void)
{
    uint64_t now = clock_now();
    if (now >= first.stops_counted_until) {
        first.stops_counted_until = now + SECOND;
        first.stops = 0;
    }
    if (++first.stops >= MOST_STOPS_A_SECOND && !atomic_load(&holdings.refused_sockets))
        first.no_start_before = first.stops_counted_until;
}

void writer_stop(void)
{
    if (this_thread.is_writer) {
        atomic_store(&first.must_stop, true);
        return;
    }
    lock_take(&first.start_lock);
    if (atomic_load(&first.state) != STATE_ABSENT) {
        count_stop();
        atomic_store(&first.must_stop, true);
        writer_wake();
        /* Preparing takes the loader's lock, which this thread or one lost in a fork may hold. */
        uint64_t deadline = clock_now() + PATIENCE;
        while (atomic_load(&first.state) != STATE_ABSENT &&
               !(PEEK(first.is_preparing) && clock_now() > deadline))
            kernel_sleep(POOL_POLL_PAUSE);
    }
    pool_await_gone(atomic_exchange(&first.tid, 0));
    lock_release(&first.start_lock);
}

void writer_reset_in_child(void)
{
    memset(&first, 0, sizeof first);
    first.no_start_before = FOREVER;
    pool_reset_in_child();
}

void writer_allow(void)
{
    first.no_start_before = 0;
}
