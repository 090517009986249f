#include "process/scheduling.h"

#include "sys/clock.h"
#include "sys/thread.h"

#include <sched.h>
#include <sys/resource.h>

/* Another process can change it too, as chrt and renice do. */
#define ASKS_EVERY (100 * MILLISECOND)

static _Atomic uint32_t changes = 1;

static bool is_ordinary(void)
{
    long policy = KERNEL(SYS_sched_getscheduler, 0);
    if (policy >= 0)
        policy &= ~SCHED_RESET_ON_FORK;
    /* The system call gives 20 - nice, so more is better. */
    return (policy <= SCHED_OTHER || policy == SCHED_BATCH) &&
           KERNEL(SYS_getpriority, PRIO_PROCESS, 0) >=
               KERNEL(SYS_getpriority, PRIO_PROCESS, KERNEL(SYS_getpid));
}

bool scheduling_allows_holding(void)
{
    uint64_t now = clock_now();
    uint32_t epoch = atomic_load(&changes);
    if (epoch != this_thread.scheduling_epoch ||
        now - this_thread.scheduling_asked_at > ASKS_EVERY) {
        this_thread.scheduling_epoch = epoch;
        this_thread.scheduling_asked_at = now;
        this_thread.may_hold = is_ordinary();
    }
    return this_thread.may_hold;
}

void scheduling_note_change(void)
{
    atomic_fetch_add(&changes, 1);
    this_thread.may_hold = false;
}

void scheduling_suspend_holding(void)
{
    this_thread.scheduling_epoch = atomic_load(&changes);
    this_thread.scheduling_asked_at = clock_now();
    this_thread.may_hold = false;
}
