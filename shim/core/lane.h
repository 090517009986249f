/*
 * A lane is a thread's share of the shim: its ready lists, its arena and its counters. Threads
 * have one each until there are more threads than lanes; sharing one only flushes sooner.
 */
#ifndef WRITEFOLD_LANE_H
#define WRITEFOLD_LANE_H

#include "core/ready.h"

enum {
    LIST_PRIVATE,
    LIST_SHARED, /* apart, because every write to a pipe flushes these */
    LANE_LISTS,
};

struct lane {
    _Alignas(64) struct ready_list lists[LANE_LISTS];
    struct arena arena;
    _Atomic uint32_t threads;
    _Atomic int sending; /* see flush_await_sends() */
    /* Between these two times its thread kept polling and holding, and never slept. */
    _Atomic uint64_t busy_since;
    _Atomic uint64_t polled_at;
    /* Later than that if the writer has since seen it go on writing. */
    _Atomic uint64_t seen_busy_at;
};

extern struct lane lanes[LANES];
/* Above every lane that was ever used. */
extern _Atomic unsigned lane_end;

/* The thread that finds a lane empty owns it until it leaves. */
struct lane *lane_join(bool *is_owner);
void lane_leave(struct lane *lane);
void lanes_close_arenas(void);
void lanes_reset_in_child(void);

static inline uint32_t lane_length(struct lane *lane)
{
    return atomic_load(&lane->lists[LIST_PRIVATE].length) +
           atomic_load(&lane->lists[LIST_SHARED].length);
}

/* When its oldest socket began to hold; FOREVER if none does. */
uint64_t lane_oldest(struct lane *lane);

#endif
