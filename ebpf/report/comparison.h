/* The result of `writefold compare`, as text, JSON and a chart. */
#ifndef WRITEFOLD_REPORT_COMPARISON_H
#define WRITEFOLD_REPORT_COMPARISON_H

#include "cli/target/procfs.h"
#include "ebpf/report/conclusion.h"
#include "ebpf/report/output.h"

struct comparison {
    struct side off;
    struct side on;
    struct process process;
    struct conclusion conclusion;
    const char *why_no_ebpf; /* or NULL */
};

void comparison_report(const struct comparison *comparison, const struct output *output);

#endif
