/* Figures that follow from the shim's counters: the ratio and the hold times. Pure. */
#ifndef WRITEFOLD_CLI_STATISTICS_H
#define WRITEFOLD_CLI_STATISTICS_H

#include "common/counters.h"

#define HOLD_PERCENTILES 3

/* Those that reports show. */
extern const struct percentile {
    const char *name;
    double fraction;
} hold_percentiles[HOLD_PERCENTILES];

/* Writes for each send; NaN without sends. */
double counters_ratio(const struct counters *counters);
/* How many flushes the hold times cover. */
uint64_t hold_count(const struct counters *counters);
/* In seconds; infinite for the last bucket. */
double hold_bucket_limit(unsigned bucket);
/* Seconds that the oldest write of a flush waited; NaN without flushes. */
double hold_mean(const struct counters *counters);
/* Estimated within its bucket. `fraction` is above 0 and at most 1. */
double hold_percentile(const struct counters *counters, double fraction);

#endif
