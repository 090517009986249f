/*
 * Turns and sleeps: the moments at which a thread flushes for itself. Each function enters the
 * shim by itself and keeps errno, unless it says otherwise.
 */
#pragma once

#include "process/code_check.h"
#include "process/lifecycle.h"
#include "socket/shard.h"

#define TURN_REPLIES 64

/* The calling thread's present turn, which ends at its next wait. */
struct turn {
    int replies[TURN_REPLIES]; /* descriptors that it has replied on */
    uint32_t reply_count;
    bool times_waits;      /* a socket's policy wants to know whether the next wait sleeps */
    uint8_t reads_to_skip; /* before it asks again whether one ends the turn */
};

extern _Thread_local struct turn this_turn;

static inline bool thread_holds(void)
{
    return this_thread.counters && shard_length(own_shard());
}

/* False in the usual case of a thread that holds nothing and waits to learn nothing. */
static inline bool wait_has_business(void)
{
    return (this_turn.reply_count || this_turn.times_waits || this_loads.has_unseen ||
            thread_holds()) &&
           !process_is_retired();
}

/* Between enter and leave, with no lock held. */
void wait_note_reply(int fd);

/* Before a call that sleeps. Afterwards signals_arrived() tells of a signal that it would miss. */
void wait_before_sleep(void);

/* For a call that may or may not sleep: its start, or 0 if no socket's policy wants to know. */
uint64_t wait_start_timing(void);
/* `work` is the number of descriptors or kilobytes that the call handled. */
void wait_end_timing(uint64_t started, uint64_t work);

/*
 * A call of the poll family. The hook makes the real call with `timeout` for as long as
 * wait_goes_on() says so: first with none, if there is something to flush before a sleep.
 */
struct wait {
    uint64_t timeout; /* FOREVER for none */
    uint64_t watched; /* descriptors that the kernel scans at each call */
    bool is_event_loop;
    bool cannot_probe;
    bool is_probe; /* the call to make now is that first one */
    int result;
    /* The rest is wait_goes_on()'s own. */
    int stage;
    uint64_t asked;
    uint64_t started;
};

/* False when `result` is final; errno goes with it. */
bool wait_goes_on(struct wait *wait);
