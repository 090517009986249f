/* A sample in words (trace_text.c) and as JSON (trace_json.c). docs/tracing.md has the fields. */
#ifndef WRITEFOLD_TRACE_REPORT_H
#define WRITEFOLD_TRACE_REPORT_H

#include "cli/json.h"
#include "cli/process.h"
#include "cli/trace_sample.h"
#include "cli/trace_verdict.h"
#include "cli/unicode.h"

struct report {
    const struct process *process;
    const struct sample *sample;
    const struct verdict *verdict; /* NULL under the shim */
    bool has_writes;               /* the shim's probes were attached */
};

struct heading {
    char text[TERMINAL_SAFE_SIZE(PROCESS_NAME_MAX) + 64];
};

struct heading heading_of(const struct process *process, double seconds);

void report_print(FILE *out, const struct report *report);
void report_draw(FILE *out, const struct report *report);
/* Adds members to the object that is open. */
void report_add_json(struct json *json, const struct report *report);

/* Parts that `compare` shows too. */
void print_figure(FILE *out, int width, enum figure which, double value);
void print_holds(FILE *out, const struct counters *counters);
void print_losses(FILE *out, const struct trace_counts *counts);
void add_holds_json(struct json *json, const struct counters *counters);

#endif
