/*
 * Turns and sleeps: the moments at which a thread flushes for itself. Each function enters the
 * shim by itself and keeps errno, unless it says otherwise.
 */
#ifndef WRITEFOLD_TURN_H
#define WRITEFOLD_TURN_H

#include "core/process.h"
#include "core/thread.h"

/* False in the usual case of a thread that holds nothing and waits to learn nothing. */
static inline bool turn_has_business(void)
{
    return this_thread.lane &&
           (this_thread.reply_count || this_thread.times_waits || this_thread.has_unseen_load ||
            lane_length(this_thread.lane)) &&
           !process_is_retired();
}

/* Between enter and leave, with no lock held. */
void turn_note_reply(int fd);

/* Before a call that sleeps. Afterwards signals_arrived() tells of a signal that it would miss. */
void turn_sleep(void);

/* For a call that may or may not sleep: its start, or 0 if no socket's policy wants to know. */
uint64_t turn_start_timing(void);
/* `work` is the number of descriptors or kilobytes that the call handled. */
void turn_end_timing(uint64_t started, uint64_t work);

/*
 * A call of the poll family. The hook makes the real call with `timeout` for as long as
 * turn_wait() says so: first with none, if there is something to flush before a sleep.
 */
struct wait {
    uint64_t timeout; /* FOREVER for none */
    uint64_t watched; /* descriptors that the kernel scans at each call */
    bool is_event_loop;
    bool cannot_probe;
    bool is_probe; /* the call to make now is that first one */
    int result;
    /* The rest is turn_wait()'s own. */
    int stage;
    uint64_t asked;
    uint64_t started;
};

/* False when `result` is final; errno goes with it. */
bool turn_wait(struct wait *wait);

#endif
