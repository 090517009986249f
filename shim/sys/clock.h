/* Times and durations are nanoseconds in a uint64_t. */
#pragma once

#include "common/values.h"

#include <time.h>

/* Weak, so that a program needs only this header. */
__attribute__((weak)) int (*clock_reader)(clockid_t, struct timespec *) = clock_gettime;

/* Takes libc's own clock: another preload library's may stand still, or take locks. */
void clock_start(void);

static inline uint64_t clock_now(void)
{
    struct timespec now;
    clock_reader(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}
