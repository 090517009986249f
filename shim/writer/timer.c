#include "writer/timer.h"

#include "policy/modes.h"
#include "sys/clock.h"
#include "sys/live_settings.h"
#include "writer/pool.h"
#include "writer/window.h"

#define SOONEST_RETRY MILLISECOND
#define LATEST_RETRY (100 * MILLISECOND)
/* Retrying takes at most this fraction of a core, however many remainders there are. */
#define RETRY_SHARE 20

static uint64_t all_listings(void)
{
    uint64_t listings = 0;
    for (struct shard *shard = shards; shard < shards + atomic_load(&shard_end); shard++) {
        for (int i = 0; i < SHARD_LISTS; i++)
            listings += atomic_load(&shard->lists[i].tickets);
    }
    return listings;
}

static uint64_t total_of(unsigned shard, enum total which)
{
    return __atomic_load_n(&counter_shards[shard].totals[which], __ATOMIC_RELAXED) +
           __atomic_load_n(&counter_shards[SHARDS + shard].totals[which], __ATOMIC_RELAXED);
}

bool timer_has_news(const struct timer *timer)
{
    return all_listings() != timer->listings;
}

/*
 * The window stretches only while the shard's thread goes on writing. One that has stopped may be
 * asleep where no hook sees it, and waiting for it would merge nothing.
 */
static uint64_t due_time(struct timer *timer, unsigned index, uint64_t now)
{
    uint64_t oldest = shard_oldest(&shards[index]);
    if (oldest == FOREVER)
        return FOREVER;
    if (modes[live_mode()].sends_at_once)
        return now;

    uint64_t writes = total_of(index, TOTAL_WRITES);
    if (writes != timer->progress[index].writes) {
        timer->progress[index].writes = writes;
        timer->progress[index].at = now;
    }
    uint64_t delay = live_setting(SETTING_DELAY);
    if (now < oldest + delay)
        return oldest + delay;
    uint64_t window_end = oldest + window_length(&shards[index]);
    uint64_t patience_end = timer->progress[index].at + delay;
    if (window_end <= now && now < patience_end)
        window_note_writing(&shards[index], now);
    return smaller(window_end, patience_end);
}

static uint64_t retry_remainders(struct timer *timer)
{
    if (!atomic_load(&holdings.refused_sockets))
        return FOREVER;
    uint64_t now = clock_now();
    uint64_t remainders = 0;
    for (unsigned i = 0; i < atomic_load(&shard_end); i++)
        remainders += total_of(i, TOTAL_TAILS);
    if (remainders != timer->remainders) {
        timer->remainders = remainders;
        timer->remainder_seen_at = now;
        if (atomic_load(&holdings.refused_sockets) < RETRY_SHARE)
            timer->retry_at = smaller(timer->retry_at, now + SOONEST_RETRY);
    }
    timer->active_at = now;
    if (now < timer->retry_at)
        return timer->retry_at;

    window_flush_list(&holdings.refused, atomic_load(&holdings.refused.tickets), TRIGGER_RETRY);
    uint64_t cost = clock_now() - now;
    uint64_t pause =
        smaller((now - timer->remainder_seen_at) / 4 + RETRY_SHARE * cost, LATEST_RETRY);
    timer->retry_at = now + cost + larger(pause, SOONEST_RETRY);
    return timer->retry_at;
}

uint64_t timer_flush_due(struct timer *timer)
{
    uint64_t now = clock_now();
    uint64_t listings = all_listings();
    unsigned end = atomic_load(&shard_end);

    uint64_t earliest = FOREVER;
    uint32_t due_sockets = 0;
    for (unsigned i = 0; i < end; i++) {
        uint64_t due = due_time(timer, i, now);
        earliest = smaller(earliest, due);
        if (due <= now) {
            window_end(&shards[i]);
            due_sockets += shard_length(&shards[i]);
        }
    }
    if (earliest != FOREVER || listings != timer->listings)
        timer->active_at = now;
    timer->listings = listings;

    if (due_sockets > 1)
        pool_wake_one();
    uint32_t flushed = 0;
    for (unsigned i = 0; i < end && earliest <= now; i++) {
        /* In delay mode all shards share one timer. */
        if (modes[live_mode()].waits_out_window)
            window_end(&shards[i]);
        flushed += window_flush_due(&shards[i]);
    }
    /* Due, but claimed: another thread is sending it, and spinning would take its core. */
    if (earliest <= now && !flushed)
        earliest =
            now + smaller(larger(live_setting(SETTING_DELAY), 100 * MICROSECOND), MILLISECOND);
    return smaller(earliest, retry_remainders(timer));
}
