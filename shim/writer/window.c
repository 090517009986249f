#include "writer/window.h"

#include "policy/modes.h"
#include "socket/flush.h"
#include "sys/clock.h"
#include "sys/live_settings.h"

/* A shorter round mostly measures cold caches, and a dearer send a thread that was preempted. */
#define FEWEST_TO_MEASURE 8
#define DEAREST_SEND (50 * MICROSECOND)

static _Atomic uint64_t send_cost = 5 * MICROSECOND;

uint32_t window_flush_list(struct ready_list *list, uint64_t ticket_limit, enum trigger trigger)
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

void window_go_idle(struct shard *shard, bool sleeps)
{
    if (sleeps) {
        POKE(shard->polled_at, 0);
        POKE(shard->seen_busy_at, 0);
    }
    for (struct ready_list *list = shard->lists; list < shard->lists + SHARD_LISTS; list++)
        window_flush_list(list, atomic_load(&list->tickets), TRIGGER_IDLE);
}

void window_end(struct shard *shard)
{
    for (struct ready_list *list = shard->lists; list < shard->lists + SHARD_LISTS; list++)
        POKE(list->due_tickets, atomic_load(&list->tickets));
}

uint32_t window_flush_due(struct shard *shard)
{
    uint32_t flushed = 0;
    for (struct ready_list *list = shard->lists; list < shard->lists + SHARD_LISTS; list++)
        flushed += window_flush_list(list, PEEK(list->due_tickets), TRIGGER_WINDOW);
    return flushed;
}

void window_catch_up(struct shard *shard, uint64_t now)
{
    uint64_t oldest = shard_oldest(shard);
    if (oldest == FOREVER)
        return;
    uint64_t window = window_length(shard);
    /* With nothing held, it may have slept without going idle here. */
    if (oldest > PEEK(shard->seen_busy_at) + window)
        POKE(shard->busy_since, oldest);
    POKE(shard->polled_at, now);
    POKE(shard->seen_busy_at, now);
    if (now >= oldest + window)
        window_end(shard);
    window_flush_due(shard);
}

void window_note_writing(struct shard *shard, uint64_t now)
{
    uint64_t seen = PEEK(shard->seen_busy_at);
    /* Not across a pause, nor over what its own thread has just stored. */
    if (shard_oldest(shard) <= seen + window_length(shard))
        atomic_compare_exchange_strong(&shard->seen_busy_at, &seen, now);
}

uint64_t window_length(struct shard *shard)
{
    uint64_t delay = live_setting(SETTING_DELAY);
    if (modes[live_mode()].waits_out_window)
        return delay;
    return policy_window(delay, live_setting(SETTING_MAX_DELAY),
                         shard_length(shard) * PEEK(send_cost),
                         excess(PEEK(shard->polled_at), PEEK(shard->busy_since)));
}
