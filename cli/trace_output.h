/* What `trace` and `compare` share as commands: where reports go, and how a run is cut short. */
#ifndef WRITEFOLD_TRACE_OUTPUT_H
#define WRITEFOLD_TRACE_OUTPUT_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    OPTION_JSON = 256,
    OPTION_SVG,
    OPTION_OUTPUT_END,
};

/* clang-format off */
#define OUTPUT_OPTIONS                        \
    {"output", required_argument, NULL, 'o'}, \
    {"json", no_argument, NULL, OPTION_JSON}, \
    {"svg", required_argument, NULL, OPTION_SVG}
/* clang-format on */

#define OUTPUT_HELP                                               \
    "  -o, --output FILE    write the report to FILE\n"           \
    "      --json           print a report as one line of JSON\n" \
    "      --svg FILE       also draw the histograms as a chart\n"

struct output {
    const char *report_path;
    const char *chart_path;
    bool json;
    FILE *report;
    FILE *chart; /* NULL if none was asked for */
};

/* False for an option that is none of OUTPUT_OPTIONS. */
bool output_take_option(struct output *output, int option);
/* Done before measuring, so that a bad path wastes no run. All three complain of a failure. */
bool output_open(struct output *output);
bool output_flush(const struct output *output);
bool output_close(struct output *output);

/* A whole number from 1 to `most`; complains otherwise. */
bool parse_amount(const char *what, const char *argument, uint64_t most, uint64_t *amount);

/* From here on Ctrl-C and its like, and SIGCHLD, only end wait_for_signal(). */
void hold_signals(sigset_t *earlier_mask);
/* Its si_signo is 0 if the deadline came first. */
siginfo_t wait_for_signal(uint64_t deadline);

#endif
