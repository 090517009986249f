#include "core/schedule.h"

#include "core/config.h"
#include "core/crew.h"
#include "core/flush.h"
#include "core/round.h"
#include "sys/clock.h"

#define SOONEST_RETRY MILLISECOND
#define LATEST_RETRY (100 * MILLISECOND)
/* Retrying takes at most this fraction of a core, however many tails there are. */
#define RETRY_SHARE 20

static uint64_t all_listings(void)
{
    uint64_t listings = 0;
    for (struct lane *lane = lanes; lane < lanes + atomic_load(&lane_end); lane++) {
        for (int i = 0; i < LANE_LISTS; i++)
            listings += atomic_load(&lane->lists[i].tickets);
    }
    return listings;
}

static uint64_t total_of(unsigned lane, enum total which)
{
    return __atomic_load_n(&counter_lanes[lane].totals[which], __ATOMIC_RELAXED) +
           __atomic_load_n(&counter_lanes[LANES + lane].totals[which], __ATOMIC_RELAXED);
}

bool schedule_has_news(const struct schedule *schedule)
{
    return all_listings() != schedule->listings;
}

/*
 * The window stretches only while the lane's thread goes on writing. One that has stopped may be
 * asleep where no hook sees it, and waiting for it would merge nothing.
 */
static uint64_t due_time(struct schedule *schedule, unsigned index, uint64_t now)
{
    uint64_t oldest = lane_oldest(&lanes[index]);
    if (oldest == FOREVER)
        return FOREVER;
    if (config_mode() == MODE_MERGE)
        return now;

    uint64_t writes = total_of(index, TOTAL_WRITES);
    if (writes != schedule->progress[index].writes) {
        schedule->progress[index].writes = writes;
        schedule->progress[index].at = now;
    }
    uint64_t delay = config_get(SETTING_DELAY);
    if (now < oldest + delay)
        return oldest + delay;
    uint64_t window_end = oldest + round_window(&lanes[index]);
    uint64_t patience_end = schedule->progress[index].at + delay;
    if (window_end <= now && now < patience_end)
        round_note_writing(&lanes[index], now);
    return smaller(window_end, patience_end);
}

static uint64_t retry_tails(struct schedule *schedule)
{
    if (!atomic_load(&holdings.stalled_sockets))
        return FOREVER;
    uint64_t now = clock_now();
    uint64_t tails = 0;
    for (unsigned i = 0; i < atomic_load(&lane_end); i++)
        tails += total_of(i, TOTAL_TAILS);
    if (tails != schedule->tails) {
        schedule->tails = tails;
        schedule->tail_seen_at = now;
        if (atomic_load(&holdings.stalled_sockets) < RETRY_SHARE)
            schedule->retry_at = smaller(schedule->retry_at, now + SOONEST_RETRY);
    }
    schedule->active_at = now;
    if (now < schedule->retry_at)
        return schedule->retry_at;

    round_flush_list(&holdings.stalled, atomic_load(&holdings.stalled.tickets), TRIGGER_RETRY);
    uint64_t cost = clock_now() - now;
    uint64_t pause = smaller((now - schedule->tail_seen_at) / 4 + RETRY_SHARE * cost, LATEST_RETRY);
    schedule->retry_at = now + cost + larger(pause, SOONEST_RETRY);
    return schedule->retry_at;
}

uint64_t schedule_flush_due(struct schedule *schedule)
{
    uint64_t now = clock_now();
    uint64_t listings = all_listings();
    unsigned end = atomic_load(&lane_end);

    uint64_t earliest = FOREVER;
    uint32_t due_sockets = 0;
    for (unsigned i = 0; i < end; i++) {
        uint64_t due = due_time(schedule, i, now);
        earliest = smaller(earliest, due);
        if (due <= now) {
            round_open(&lanes[i]);
            due_sockets += lane_length(&lanes[i]);
        }
    }
    if (earliest != FOREVER || listings != schedule->listings)
        schedule->active_at = now;
    schedule->listings = listings;

    if (due_sockets > 1)
        crew_wake_one();
    uint32_t flushed = 0;
    for (unsigned i = 0; i < end && earliest <= now; i++) {
        /* In delay mode all lanes share one timer. */
        if (config_mode() == MODE_DELAY)
            round_open(&lanes[i]);
        flushed += round_flush_due(&lanes[i]);
    }
    /* Due, but claimed: another thread is sending it, and spinning would take its core. */
    if (earliest <= now && !flushed)
        earliest = now + smaller(larger(config_get(SETTING_DELAY), 100 * MICROSECOND), MILLISECOND);
    return smaller(earliest, retry_tails(schedule));
}
