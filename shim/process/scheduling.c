#include "process/scheduling.h"

#include "sys/clock.h"
#include "sys/kernel.h"

#include <sched.h>
#include <sys/resource.h>

/* Another process can change it too, as chrt and renice do. */
#define ASKS_EVERY (100 * MILLISECOND)

_Thread_local struct thread_scheduling this_scheduling;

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
    if (epoch != this_scheduling.epoch || now - this_scheduling.asked_at > ASKS_EVERY) {
        this_scheduling.epoch = epoch;
        this_scheduling.asked_at = now;
        this_scheduling.may_hold = is_ordinary();
    }
    return this_scheduling.may_hold;
}

int scheduling_changed(int result)
{
    atomic_fetch_add(&changes, 1);
    this_scheduling.may_hold = false;
    return result;
}

void scheduling_suspend_holding(void)
{
    this_scheduling.epoch = atomic_load(&changes);
    this_scheduling.asked_at = clock_now();
    this_scheduling.may_hold = false;
}

void scheduling_resume_holding(void)
{
    this_scheduling.epoch = 0;
}
