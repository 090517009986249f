/* A histogram of durations in nanoseconds, exact to 1 part in 256. All zeros is an empty one. */
#ifndef MEASURE_LATENCY_H
#define MEASURE_LATENCY_H

#include <stdint.h>

#define LATENCY_STEP_BITS 8
#define LATENCY_BUCKETS ((64 - LATENCY_STEP_BITS + 1) << LATENCY_STEP_BITS)

struct latency {
    uint64_t buckets[LATENCY_BUCKETS];
    uint64_t count;
    uint64_t max;
};

void latency_record(struct latency *latency, uint64_t nanoseconds);
/* The duration that `share` of the records, from 0 to 1, do not exceed. */
uint64_t latency_percentile(const struct latency *latency, double share);

#endif
