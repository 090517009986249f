#include "writer/writer.h"

#include "policy/modes.h"
#include "socket/barrier.h"
#include "sys/clock.h"
#include "sys/live_settings.h"
#include "sys/log.h"
#include "sys/signals.h"
#include "writer/pool.h"
#include "writer/timer.h"

#define MOST_STOPS_A_SECOND 32
#define PAUSE_AFTER_FAILED_START (100 * MILLISECOND)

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
    _Atomic long tid;
    struct lock start_lock;
    /* Under start_lock. */
    uint64_t no_start_before;
    uint64_t stops_counted_until;
    unsigned stops;
    _Alignas(64) struct missed_savings missed;
} first;

bool writer_is_running(void)
{
    return atomic_load(&first.state) == STATE_RUNNING;
}

bool writer_stays_for_remainders(void)
{
    return atomic_load(&first.state) != STATE_ABSENT && !atomic_load(&first.must_stop);
}

bool writer_has_run(void)
{
    return atomic_load(&first.has_run);
}

void writer_note_merge(const struct policy_times *times)
{
    if (!writer_is_running())
        writer_note_missed(&first.missed, times->now, times->delay);
}

bool writer_would_pay(const struct policy_write *write, uint64_t unchecked_code)
{
    return policy_starts_writer(write, &first.missed, unchecked_code);
}

void writer_notify(void)
{
    if (atomic_load(&first.parked) && atomic_exchange(&first.parked, false))
        holdings_wake_writer();
    else if (modes[live_mode()].sends_at_once)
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

static void sleep_until(uint64_t wake_at, uint32_t wakeups, const struct timer *timer)
{
    uint64_t timeout = excess(wake_at, clock_now());
    if (!timeout)
        return;
    bool parks = modes[live_mode()].sends_at_once || timeout > live_setting(SETTING_DELAY);
    /* Parking and then looking pairs with a producer's listing and then looking. */
    if (parks)
        atomic_store(&first.parked, true);
    if (!parks || !timer_has_news(timer)) {
        kernel_futex_wait(&holdings.writer_wakeups, wakeups, timeout);
        COUNT(totals[TOTAL_WRITER_WAKEUPS], 1);
    }
    if (parks)
        atomic_store(&first.parked, false);
}

static void serve(const struct writer_duties *duties)
{
    struct timer timer = {.active_at = clock_now()};
    uint64_t review_at = timer.active_at + WRITER_LINGER;
    timer_has_paid(&timer);
    for (;;) {
        uint32_t wakeups = atomic_load(&holdings.writer_wakeups);
        POKE(first.is_preparing, true);
        uint64_t prepare_at = duties->prepare();
        POKE(first.is_preparing, false);
        pool_resize((unsigned)live_setting(SETTING_WRITERS) - 1);
        uint64_t wake_at = smaller(prepare_at, timer_flush_due(&timer));
        if (prepare_at != FOREVER)
            timer.active_at = clock_now();

        uint64_t now = clock_now();
        uint64_t idle_for = excess(now, timer.active_at);
        bool is_done = wake_at == FOREVER && idle_for >= WRITER_LINGER;
        if (now >= review_at) {
            memory_trim();
            is_done |= !timer_has_paid(&timer) && modes[live_mode()].weighs_writer &&
                       prepare_at == FOREVER;
            review_at = now + WRITER_LINGER;
        }
        if ((is_done || atomic_load(&first.must_stop)) && try_to_leave())
            return;
        uint64_t delay = live_setting(SETTING_DELAY);
        if (!modes[live_mode()].sends_at_once && idle_for + delay <= WRITER_TICKING &&
            delay >= WRITER_TICKING / 16)
            wake_at = smaller(wake_at, now + delay);
        sleep_until(smaller(wake_at, timer.active_at + WRITER_LINGER), wakeups, &timer);
    }
}

static void *run_first_writer(void *argument)
{
    const struct writer_duties *duties = argument;
    pool_become_writer();
    while (atomic_load(&first.state) == STATE_ABSENT)
        kernel_futex_wait(&first.state, STATE_ABSENT, FOREVER);
    /* So that waiting for this first writer to be gone covers every earlier one. */
    pool_await_gone(atomic_exchange(&first.tid, KERNEL(SYS_gettid)));
    serve(duties);
    pool_resize(0);
    duties->finish();
    shards_release_memory();
    log_line(LOG_LEVEL_DEBUG, "the writer has ended", "");
    /* If this was the last thread, the program's exit handlers run on it. */
    thread_leave();
    atomic_store(&first.state, STATE_ABSENT);
    return NULL;
}

static void start_first_writer(const struct writer_duties *duties)
{
    uint64_t now = clock_now();
    if (now < first.no_start_before || atomic_load(&holdings.bans))
        return;
    atomic_store(&first.must_stop, false);
    if (pool_start_thread(run_first_writer, (void *)duties)) {
        /* Only now: a write held for a thread that failed to start would have no bound. */
        atomic_store(&first.has_run, true);
        POKE(first.missed.millisends, 0);
        atomic_store(&first.state, STATE_RUNNING);
        kernel_futex_wake(&first.state, 1);
        log_line(LOG_LEVEL_DEBUG, "the writer has started", "");
    } else {
        first.no_start_before = now + PAUSE_AFTER_FAILED_START;
        log_line(LOG_LEVEL_INFO, "no thread to be had for the writer; writes go direct", "");
    }
}

bool writer_start(const struct writer_duties *duties)
{
    if (!this_thread.is_writer && !signals_in_handler() && lock_try(&first.start_lock)) {
        if (atomic_load(&first.state) == STATE_ABSENT)
            start_first_writer(duties);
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
        holdings_wake_writer();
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
