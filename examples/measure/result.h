/* What one run of a load client measured. */
#ifndef MEASURE_RESULT_H
#define MEASURE_RESULT_H

#include "measure/latency.h"

#include <stdbool.h>
#include <sys/types.h>

struct result {
    struct latency latency;
    uint64_t published;
    uint64_t deliveries;
    uint64_t bytes;
    uint64_t packets;
    /* Between result_begin() and result_end(), these three hold the readings at the start. */
    uint64_t nanoseconds;
    uint64_t server_cpu;
    uint64_t load_cpu;
    pid_t server; /* 0 if unknown */
};

/* Call both while nothing is in flight, so that the CPU and the deliveries belong together. */
void result_begin(struct result *result, pid_t server);
void result_end(struct result *result);

void result_print(const struct result *result, const struct latency *handshakes, bool json);

#endif
