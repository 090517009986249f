#include "core/writer.h"

#include "core/barrier.h"
#include "core/crew.h"
#include "core/process.h"
#include "core/schedule.h"
#include "core/signals.h"
#include "core/thread.h"
#include "process/crash.h"
#include "sys/clock.h"
#include "sys/log.h"

#define LINGER SECOND
#define MOST_STOPS_A_SECOND 32
#define PAUSE_AFTER_FAILED_START (100 * MILLISECOND)
/* For this long after a write the lead wakes once a window, which spares producers waking it. */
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
} lead;

bool writer_is_running(void)
{
    return atomic_load(&lead.state) == STATE_RUNNING;
}

bool writer_has_run(void)
{
    return atomic_load(&lead.has_run);
}

void writer_wake(void)
{
    atomic_fetch_add(&lead.bell, 1);
    kernel_futex_wake(&lead.bell, 1);
}

void writer_notify(void)
{
    if (atomic_load(&lead.parked) && atomic_exchange(&lead.parked, false))
        writer_wake();
    else if (config_mode() == MODE_MERGE)
        crew_wake_one();
}

/* False if a tail keeps it. */
static bool try_to_leave(void)
{
    atomic_store(&lead.state, STATE_LEAVING);
    barrier_flush_all(TRIGGER_WINDOW);
    if (atomic_load(&holdings.stalled_sockets) && !atomic_load(&lead.must_stop)) {
        atomic_store(&lead.state, STATE_RUNNING);
        return false;
    }
    return true;
}

static void sleep_until(uint64_t wake_at, uint32_t bell, const struct schedule *schedule)
{
    uint64_t timeout = excess(wake_at, clock_now());
    if (!timeout)
        return;
    bool parks = config_mode() == MODE_MERGE || timeout > config_get(SETTING_DELAY);
    /* Parking and then looking pairs with a producer's listing and then looking. */
    if (parks)
        atomic_store(&lead.parked, true);
    if (!parks || !schedule_has_news(schedule)) {
        kernel_futex_wait(&lead.bell, bell, timeout);
        COUNT(totals[TOTAL_WRITER_WAKEUPS], 1);
    }
    if (parks)
        atomic_store(&lead.parked, false);
}

static void serve(void)
{
    struct schedule schedule = {.active_at = clock_now()};
    uint64_t trim_at = schedule.active_at + LINGER;
    for (;;) {
        uint32_t bell = atomic_load(&lead.bell);
        barrier_refresh_settings();
        crew_resize((unsigned)config_get(SETTING_WRITERS) - 1);
        POKE(lead.is_preparing, true);
        uint64_t prepare_at = process_prepare_in_background();
        POKE(lead.is_preparing, false);
        uint64_t wake_at = smaller(prepare_at, schedule_flush_due(&schedule));
        if (prepare_at != FOREVER)
            schedule.active_at = clock_now();

        uint64_t now = clock_now();
        uint64_t idle_for = excess(now, schedule.active_at);
        bool is_done = wake_at == FOREVER && idle_for >= LINGER;
        if ((is_done || atomic_load(&lead.must_stop)) && try_to_leave())
            return;
        if (now >= trim_at) {
            memory_trim();
            trim_at = now + LINGER;
        }
        uint64_t delay = config_get(SETTING_DELAY);
        if (config_mode() != MODE_MERGE && idle_for + delay <= TICKING && delay >= TICKING / 16)
            wake_at = smaller(wake_at, now + delay);
        sleep_until(smaller(wake_at, schedule.active_at + LINGER), bell, &schedule);
    }
}

static void *run_lead(void *unused)
{
    crew_become_writer();
    while (atomic_load(&lead.state) == STATE_ABSENT)
        kernel_futex_wait(&lead.state, STATE_ABSENT, FOREVER);
    /* So that waiting for this lead to be gone covers every earlier one. */
    crew_await_gone(atomic_exchange(&lead.tid, KERNEL(SYS_gettid)));
    serve();
    crew_resize(0);
    crash_unguard(ALL_SIGNALS);
    lanes_close_arenas();
    memory_unmap_spares();
    log_line(LOG_LEVEL_DEBUG, "the writer has ended", "");
    /* If this was the last thread, the program's exit handlers run on it. */
    thread_leave();
    atomic_store(&lead.state, STATE_ABSENT);
    return unused;
}

static void start_lead(void)
{
    uint64_t now = clock_now();
    if (now < lead.no_start_before || atomic_load(&holding_bans))
        return;
    atomic_store(&lead.must_stop, false);
    if (crew_start_thread(run_lead, NULL)) {
        /* Only now: a write held for a thread that failed to start would have no bound. */
        atomic_store(&lead.has_run, true);
        atomic_store(&lead.state, STATE_RUNNING);
        kernel_futex_wake(&lead.state, 1);
        log_line(LOG_LEVEL_DEBUG, "the writer has started", "");
    } else {
        lead.no_start_before = now + PAUSE_AFTER_FAILED_START;
        log_line(LOG_LEVEL_INFO, "no thread to be had for the writer; writes go direct", "");
    }
}

bool writer_start(void)
{
    if (!this_thread.is_writer && !signals_in_handler() && lock_try(&lead.start_lock)) {
        if (atomic_load(&lead.state) == STATE_ABSENT)
            start_lead();
        lock_release(&lead.start_lock);
    }
    return writer_is_running();
}

/* A program that changes its user for each request would pay for a new thread each time. */
static void count_stop(void)
{
    uint64_t now = clock_now();
    if (now >= lead.stops_counted_until) {
        lead.stops_counted_until = now + SECOND;
        lead.stops = 0;
    }
    if (++lead.stops >= MOST_STOPS_A_SECOND && !atomic_load(&holdings.stalled_sockets))
        lead.no_start_before = lead.stops_counted_until;
}

void writer_stop(void)
{
    if (this_thread.is_writer) {
        atomic_store(&lead.must_stop, true);
        return;
    }
    lock_take(&lead.start_lock);
    if (atomic_load(&lead.state) != STATE_ABSENT) {
        count_stop();
        atomic_store(&lead.must_stop, true);
        writer_wake();
        /* Preparing takes the loader's lock, which this thread or one lost in a fork may hold. */
        uint64_t deadline = clock_now() + PATIENCE;
        while (atomic_load(&lead.state) != STATE_ABSENT &&
               !(PEEK(lead.is_preparing) && clock_now() > deadline))
            kernel_sleep(CREW_POLL_PAUSE);
    }
    crew_await_gone(atomic_exchange(&lead.tid, 0));
    lock_release(&lead.start_lock);
}

void writer_reset_in_child(void)
{
    memset(&lead, 0, sizeof lead);
    lead.no_start_before = FOREVER;
    crew_reset_in_child();
}

void writer_allow(void)
{
    lead.no_start_before = 0;
}
