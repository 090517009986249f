#include "cli/support/statistics.h"

#include <math.h>

const struct percentile hold_percentiles[HOLD_PERCENTILES] = {
    {"p50", 0.5},
    {"p90", 0.9},
    {"p99", 0.99},
};

double counters_ratio(const struct counters *counters)
{
    uint64_t sends = counters->totals[TOTAL_SENDS];
    return sends ? (double)counters->totals[TOTAL_WRITES] / (double)sends : NAN;
}

uint64_t hold_count(const struct counters *counters)
{
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < HOLD_BUCKETS; bucket++)
        count += counters->hold_buckets[bucket];
    return count;
}

double hold_bucket_limit(unsigned bucket)
{
    return bucket < HOLD_BUCKETS - 1 ? (double)(UINT64_C(1) << bucket) / 1e6 : INFINITY;
}

double hold_mean(const struct counters *counters)
{
    uint64_t count = hold_count(counters);
    return count ? (double)counters->hold_nanoseconds / 1e9 / (double)count : NAN;
}

double hold_percentile(const struct counters *counters, double fraction)
{
    double rank = fraction * (double)hold_count(counters);
    for (unsigned bucket = 0; bucket < HOLD_BUCKETS && rank > 0; bucket++) {
        double count = (double)counters->hold_buckets[bucket];
        if (rank <= count) {
            double low = bucket ? hold_bucket_limit(bucket - 1) : 0;
            double high = hold_bucket_limit(bucket);
            return isinf(high) ? low : low + (high - low) * rank / count;
        }
        rank -= count;
    }
    return NAN;
}
