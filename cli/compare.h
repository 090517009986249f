/*
 * `writefold compare`. The command hands over to writefold-trace, which runs the same code with
 * eBPF as its instrument; where there is no tracer, the command runs it with none.
 */
#ifndef WRITEFOLD_COMPARE_H
#define WRITEFOLD_COMPARE_H

#include "cli/process.h"
#include "cli/trace_output.h"
#include "cli/trace_sample.h"

struct compare_options {
    struct output output;
    pid_t pid;
    uint64_t duration;
    uint64_t rounds;
};

struct instrument {
    /* NULL if it measures from now on; otherwise one line that says why it cannot. */
    const char *(*start)(pid_t root);
    /* All since the start. Complains of a failure. */
    bool (*read)(struct sample *sample);
};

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

/* Returns -1 if the command should go on, and its status otherwise. */
int compare_read_options(struct compare_options *options, int argc, char **argv);
/* compare_phases.c */
int compare_run(struct compare_options *options, const struct instrument *instrument);
/* compare_report.c */
void comparison_report(const struct comparison *comparison, const struct output *output);

int compare_main(int argc, char **argv);

#endif
