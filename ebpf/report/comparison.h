/* The result of `writefold compare`, as text, JSON and a chart. */
#ifndef WRITEFOLD_REPORT_COMPARISON_H
#define WRITEFOLD_REPORT_COMPARISON_H

#include "cli/target/procfs.h"
#include "ebpf/report/output.h"
#include "ebpf/report/sample.h"

/* What the phases of one state, off or on, came to. */
struct side {
    struct counters shim;
    struct sample total;
    double least[FIGURE_COUNT];
    double most[FIGURE_COUNT];
    unsigned phases;
};

struct comparison {
    struct side off;
    struct side on;
    struct process process;
    const char *why_no_ebpf; /* or NULL */
};

void comparison_report(const struct comparison *comparison, const struct output *output);

#endif
