/*
 * Writer threads as such, and the helpers beyond the first writer. A helper sleeps until it is
 * woken, flushes whatever is due, and wakes the next if there is more. The first writer flushes all
 * that they leave, so a wake-up that finds nobody parked loses nothing.
 */
#pragma once

#include "common/values.h"

#define POOL_POLL_PAUSE (20 * MICROSECOND)

void pool_start(void);
/* Detached, with all signals blocked. */
bool pool_start_thread(void *(*run)(void *), void *argument);
/* The first call of such a thread; it enters the shim. */
void pool_become_writer(void);
/* Waits until the kernel has dropped the thread, which is slightly after it ends. 0 is none. */
void pool_await_gone(long tid);

/* For the first writer alone. */
void pool_resize(unsigned helpers);
void pool_wake_one(void);
void pool_reset_in_child(void);
