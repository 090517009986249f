/* The writer inherits the scheduling of the thread that starts it, and must not be starved. */
#include "../support/all.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void change_scheduling(void)
{
    struct sched_param lowest = {.sched_priority = 1};
    long result = 0;
    if (way("sched_setscheduler"))
        result = sched_setscheduler(0, SCHED_FIFO, &lowest);
    else if (way("pthread_setschedparam"))
        result = pthread_setschedparam(pthread_self(), SCHED_RR, &lowest);
    else if (way("SYS_sched_setscheduler"))
        result = syscall(SYS_sched_setscheduler, 0, SCHED_FIFO, &lowest);
    else if (way("idle"))
        result = RAW(sched_setscheduler, 0, SCHED_IDLE, &(struct sched_param){0});
    else if (way("nice"))
        result = setpriority(PRIO_PROCESS, (id_t)raw_thread_id(), 19);
    if (result)
        skip("this user or C library may not change a thread's scheduling so");
}

SCENARIO(a_thread_that_turns_real_time_sends_directly,
         .ways = "sched_setscheduler pthread_setschedparam SYS_sched_setscheduler")
{
    struct link *link = link_holding(0);
    change_scheduling();
    expect_direct(link);
    finish(link);
}

static void write_in_the_background(struct link *link)
{
    change_scheduling();
    expect_direct(link);
    CHECK_THAT(writer_count(), ==, 0);
}

SCENARIO(a_thread_of_low_priority_does_not_start_the_writer, .ways = "idle nice")
{
    if (getpriority(PRIO_PROCESS, 0) == 19)
        skip("no thread can be nicer than this process");
    struct link *link = link_open(0);
    join(start_thread(write_in_the_background, link));
    hold(link);
    finish(link);
}

/* As chrt does it. */
SCENARIO(a_change_from_outside_is_noticed, .profiles = "delay")
{
    struct link *link = link_holding(0);
    if (RAW(sched_setscheduler, 0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}))
        skip("this user may not make a real-time thread");
    AWAIT((flush(link), !begins_to_hold(link)));
    finish(link);
}
