/* Switches, measures each phase, and puts every process back as it was. */
#ifndef WRITEFOLD_CLI_PHASES_H
#define WRITEFOLD_CLI_PHASES_H

#include "ebpf/report/output.h"
#include "ebpf/report/sample.h"

#include <sys/types.h>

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

int compare_run(struct compare_options *options, const struct instrument *instrument);

#endif
