#include "core/round.h"

#include "core/config.h"
#include "core/flush.h"
#include "core/thread.h"
#include "sys/clock.h"

/* A shorter round mostly measures cold caches, and a dearer send a thread that was preempted. */
#define FEWEST_TO_MEASURE 8
#define DEAREST_SEND (50 * MICROSECOND)

static _Atomic uint64_t send_cost = 5 * MICROSECOND;

uint32_t round_flush_list(struct ready_list *list, uint64_t ticket_limit, enum trigger trigger)
{
    uint32_t length = atomic_load(&list->length);
    if (!length)
        return 0;
    uint64_t started = length >= FEWEST_TO_MEASURE && trigger != TRIGGER_RETRY ? clock_now() : 0;
    uint32_t flushed = 0;
    for (struct socket *socket; (socket = ready_claim(list, ticket_limit)); flushed++) {
        if (this_thread.is_writer) {
            flush_in_background(socket, trigger);
        } else {
            socket_lock(socket);
            flush_socket(socket, trigger);
            socket_unlock(socket);
        }
    }
    if (started && flushed >= FEWEST_TO_MEASURE) {
        uint64_t cost = smaller((clock_now() - started) / flushed, DEAREST_SEND);
        POKE(send_cost, (3 * PEEK(send_cost) + cost) / 4);
    }
    return flushed;
}

void round_go_idle(struct lane *lane, bool sleeps)
{
    if (sleeps) {
        POKE(lane->polled_at, 0);
        POKE(lane->seen_busy_at, 0);
    }
    for (struct ready_list *list = lane->lists; list < lane->lists + LANE_LISTS; list++)
        round_flush_list(list, atomic_load(&list->tickets), TRIGGER_IDLE);
}

void round_open(struct lane *lane)
{
    for (struct ready_list *list = lane->lists; list < lane->lists + LANE_LISTS; list++)
        POKE(list->due_tickets, atomic_load(&list->tickets));
}

uint32_t round_flush_due(struct lane *lane)
{
    uint32_t flushed = 0;
    for (struct ready_list *list = lane->lists; list < lane->lists + LANE_LISTS; list++)
        flushed += round_flush_list(list, PEEK(list->due_tickets), TRIGGER_WINDOW);
    return flushed;
}

void round_catch_up(struct lane *lane, uint64_t now)
{
    uint64_t oldest = lane_oldest(lane);
    if (oldest == FOREVER)
        return;
    uint64_t window = round_window(lane);
    /* With nothing held, it may have slept without going idle here. */
    if (oldest > PEEK(lane->seen_busy_at) + window)
        POKE(lane->busy_since, oldest);
    POKE(lane->polled_at, now);
    POKE(lane->seen_busy_at, now);
    if (now >= oldest + window)
        round_open(lane);
    round_flush_due(lane);
}

void round_note_writing(struct lane *lane, uint64_t now)
{
    uint64_t seen = PEEK(lane->seen_busy_at);
    /* Not across a pause, nor over what its own thread has just stored. */
    if (lane_oldest(lane) <= seen + round_window(lane))
        atomic_compare_exchange_strong(&lane->seen_busy_at, &seen, now);
}

uint64_t round_window(struct lane *lane)
{
    uint64_t delay = config_get(SETTING_DELAY);
    if (config_mode() == MODE_DELAY)
        return delay;
    return policy_window(delay, config_get(SETTING_MAX_DELAY), lane_length(lane) * PEEK(send_cost),
                         excess(PEEK(lane->polled_at), PEEK(lane->busy_since)));
}
