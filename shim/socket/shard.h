/*
 * A shard is a thread's share of the shim: its ready lists, its arena and its counters. Threads
 * have one each until there are more threads than shards; sharing one only flushes sooner.
 */
#ifndef WRITEFOLD_SHARD_H
#define WRITEFOLD_SHARD_H

#include "socket/ready.h"

enum {
    LIST_PRIVATE,
    LIST_SHARED, /* apart, because every write to a pipe flushes these */
    SHARD_LISTS,
};

struct shard {
    _Alignas(64) struct ready_list lists[SHARD_LISTS];
    struct arena arena;
    _Atomic uint32_t threads;
    _Atomic int sending; /* see flush_await_sends() */
    /* Between these two times its thread kept polling and holding, and never slept. */
    _Atomic uint64_t busy_since;
    _Atomic uint64_t polled_at;
    /* Later than that if the writer has since seen it go on writing. */
    _Atomic uint64_t seen_busy_at;
};

extern struct shard shards[SHARDS];
/* Above every shard that was ever used. */
extern _Atomic unsigned shard_end;

/* The thread that finds a shard empty owns it until it leaves. */
struct shard *shard_join(bool *is_owner);
void shard_leave(struct shard *shard);
void shards_close_arenas(void);
void shards_reset_in_child(void);

static inline uint32_t shard_length(struct shard *shard)
{
    return atomic_load(&shard->lists[LIST_PRIVATE].length) +
           atomic_load(&shard->lists[LIST_SHARED].length);
}

/* When its oldest socket began to hold; FOREVER if none does. */
uint64_t shard_oldest(struct shard *shard);

#endif
