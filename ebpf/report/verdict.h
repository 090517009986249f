/* Predicts what the shim would merge, from a trace of a process that runs without it. Pure. */
#ifndef WRITEFOLD_REPORT_VERDICT_H
#define WRITEFOLD_REPORT_VERDICT_H

#include "cli/target/program.h"
#include "common/settings.h"
#include "ebpf/bpf/trace_counts.h"

/* `auto` first, then `delay` at ever longer windows. */
#define PREDICTIONS 4

struct prediction {
    char settings[64];
    double merged_share; /* of the send calls, those that would no longer be made */
    double writes_per_send;
};

struct verdict {
    struct prediction predictions[PREDICTIONS];
    bool has_predictions;
    bool bypasses_libc;
    const char *answer;   /* "helps", "batches_already", "bypasses_libc" or "too_few_calls" */
    const char *settings; /* with which it helps, or NULL; points into `predictions` */
    char sentence[320];
};

/* `obstacle` is what the traced program's file shows. */
void verdict_reach(struct verdict *verdict, const struct trace_counts *counts,
                   enum obstacle obstacle);

#endif
