/* Says in a sentence why a shim merges next to nothing. Pure. */
#ifndef WRITEFOLD_CLI_EXPLANATION_H
#define WRITEFOLD_CLI_EXPLANATION_H

#include "cli/support/unicode.h"
#include "cli/target/survey.h"

struct explanation {
    char sentence[TERMINAL_SAFE_SIZE(CAUSE_MAX) +
                  320]; /* "" if it merges well; safe for a terminal */
    bool cannot_hold;   /* whatever the traffic, and not merely for want of writes to merge */
};

/* `counters` are the sum over the processes in `readings`, for any stretch of time. */
struct explanation explain_ratio(const struct counters *counters, const struct reading *readings,
                                 size_t count);

/* The option or file that one of them names for this kind of demotion, or NULL. Any bytes. */
const char *cause_of_demotion(const struct reading *readings, size_t count, enum demotion reason);

#endif
