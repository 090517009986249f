#include "socket/shard.h"

struct shard shards[SHARDS];
_Atomic unsigned shard_end;

struct shard *shard_join(bool *is_owner)
{
    unsigned emptiest;
    uint32_t threads;
    do {
        emptiest = 0;
        threads = PEEK(shards[0].threads);
        for (unsigned i = 1; i < SHARDS && threads; i++) {
            uint32_t others = PEEK(shards[i].threads);
            if (others < threads) {
                emptiest = i;
                threads = others;
            }
        }
    } while (!atomic_compare_exchange_weak(&shards[emptiest].threads, &threads, threads + 1));

    unsigned end = atomic_load(&shard_end);
    while (end <= emptiest && !atomic_compare_exchange_weak(&shard_end, &end, emptiest + 1))
        continue;
    *is_owner = !threads;
    return &shards[emptiest];
}

void shard_leave(struct shard *shard)
{
    atomic_fetch_sub(&shard->threads, 1);
}

uint64_t shard_oldest(struct shard *shard)
{
    uint64_t oldest = FOREVER;
    for (int i = 0; i < SHARD_LISTS; i++) {
        if (atomic_load(&shard->lists[i].length))
            oldest = smaller(oldest, PEEK(shard->lists[i].oldest));
    }
    return oldest;
}

void shards_close_arenas(void)
{
    for (unsigned i = 0; i < atomic_load(&shard_end); i++)
        memory_close_arena(&shards[i].arena);
}

void shards_reset_in_child(void)
{
    unsigned used = atomic_exchange(&shard_end, 0);
    memset(shards, 0, used * sizeof *shards);
    memset(counter_shards, 0, used * sizeof *counter_shards);
    memset(counter_shards + SHARDS, 0, used * sizeof *counter_shards);
}
