#include "measure/latency.h"

/* Each power of two is cut into this many buckets. */
#define STEPS (1U << LATENCY_STEP_BITS)

static unsigned bucket_of(uint64_t value)
{
    if (value < STEPS)
        return (unsigned)value;
    unsigned shift = 63 - LATENCY_STEP_BITS - (unsigned)__builtin_clzll(value);
    return shift * STEPS + (unsigned)(value >> shift);
}

static uint64_t largest_in(unsigned bucket)
{
    if (bucket < STEPS)
        return bucket;
    unsigned shift = bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

void latency_record(struct latency *latency, uint64_t nanoseconds)
{
    latency->buckets[bucket_of(nanoseconds)]++;
    latency->count++;
    if (nanoseconds > latency->max)
        latency->max = nanoseconds;
}

uint64_t latency_percentile(const struct latency *latency, double share)
{
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        seen += latency->buckets[bucket];
        if (seen > 0 && (double)seen >= share * (double)latency->count)
            return largest_in(bucket) < latency->max ? largest_in(bucket) : latency->max;
    }
    return 0;
}
