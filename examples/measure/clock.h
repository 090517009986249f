#ifndef MEASURE_CLOCK_H
#define MEASURE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NANOSECONDS_A_SECOND 1000000000ULL

/* In nanoseconds; 0 for the CPU clock of a process that is gone. */
static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NANOSECONDS_A_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline uint64_t nanoseconds_of(double seconds)
{
    return (uint64_t)(seconds * NANOSECONDS_A_SECOND);
}

static inline double seconds_of(uint64_t nanoseconds)
{
    return (double)nanoseconds / NANOSECONDS_A_SECOND;
}

#endif
