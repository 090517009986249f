#include "core/lane.h"

struct lane lanes[LANES];
_Atomic unsigned lane_end;

struct lane *lane_join(bool *is_owner)
{
    unsigned emptiest;
    uint32_t threads;
    do {
        emptiest = 0;
        threads = PEEK(lanes[0].threads);
        for (unsigned i = 1; i < LANES && threads; i++) {
            uint32_t others = PEEK(lanes[i].threads);
            if (others < threads) {
                emptiest = i;
                threads = others;
            }
        }
    } while (!atomic_compare_exchange_weak(&lanes[emptiest].threads, &threads, threads + 1));

    unsigned end = atomic_load(&lane_end);
    while (end <= emptiest && !atomic_compare_exchange_weak(&lane_end, &end, emptiest + 1))
        continue;
    *is_owner = !threads;
    return &lanes[emptiest];
}

void lane_leave(struct lane *lane)
{
    atomic_fetch_sub(&lane->threads, 1);
}

uint64_t lane_oldest(struct lane *lane)
{
    uint64_t oldest = FOREVER;
    for (int i = 0; i < LANE_LISTS; i++) {
        if (atomic_load(&lane->lists[i].length))
            oldest = smaller(oldest, PEEK(lane->lists[i].oldest));
    }
    return oldest;
}

void lanes_close_arenas(void)
{
    for (unsigned i = 0; i < atomic_load(&lane_end); i++)
        memory_close_arena(&lanes[i].arena);
}

void lanes_reset_in_child(void)
{
    unsigned used = atomic_exchange(&lane_end, 0);
    memset(lanes, 0, used * sizeof *lanes);
    memset(counter_lanes, 0, used * sizeof *counter_lanes);
    memset(counter_lanes + LANES, 0, used * sizeof *counter_lanes);
}
