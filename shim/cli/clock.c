#include "cli/clock.h"

#include "base/values.h"

#include <time.h>

uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

bool sleep_until(uint64_t deadline)
{
    struct timespec end = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == 0;
}
