/* Adds up the counters of a process tree over time, while its workers come and go. */
#ifndef WRITEFOLD_METER_H
#define WRITEFOLD_METER_H

#include "cli/survey.h"

/* Start with `struct meter meter = {0}`. In both sums, the gauges are those of the last reading. */
struct meter {
    struct counters total; /* never falls: it keeps what ended workers had counted when last read */
    struct counters step;  /* since the reading before */
    struct survey survey;
};

/* As survey_tree(). After a failure the meter is as it was. */
bool meter_read(struct meter *meter, pid_t root, bool quiet);
void meter_free(struct meter *meter);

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
