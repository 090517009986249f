/*
 * Writer threads as such, and the helpers beyond the lead. A helper sleeps until it is woken,
 * flushes whatever is due, and wakes the next if there is more. The lead flushes all that they
 * leave, so a wake-up that finds nobody parked loses nothing.
 */
#ifndef WRITEFOLD_CREW_H
#define WRITEFOLD_CREW_H

#include "common/values.h"

#define CREW_POLL_PAUSE (20 * MICROSECOND)

void crew_start(void);
/* Detached, with all signals blocked. */
bool crew_start_thread(void *(*run)(void *), void *argument);
/* The first call of such a thread; it enters the shim. */
void crew_become_writer(void);
/* Waits until the kernel has dropped the thread, which is slightly after it ends. 0 is none. */
void crew_await_gone(long tid);

/* For the lead alone. */
void crew_resize(unsigned helpers);
void crew_wake_one(void);
void crew_reset_in_child(void);

#endif
