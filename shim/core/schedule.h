/* The lead writer's timekeeping: whose window has ended, and when tails are retried. */
#ifndef WRITEFOLD_SCHEDULE_H
#define WRITEFOLD_SCHEDULE_H

#include "common/counters.h"

#include <stdbool.h>

struct schedule {
    uint64_t active_at; /* when a socket was last seen holding */
    uint64_t listings;  /* of all lanes, as last seen */
    uint64_t tails;     /* likewise */
    uint64_t tail_seen_at;
    uint64_t retry_at;
    struct {
        uint64_t writes;
        uint64_t at;
    } progress[LANES];
};

/* Flushes what is due. Returns when to come back, or FOREVER if nothing is held. */
uint64_t schedule_flush_due(struct schedule *schedule);
/* Whether a socket has begun to hold since that call began. */
bool schedule_has_news(const struct schedule *schedule);

#endif
