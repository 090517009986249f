/* What `writefold stat` shows of a process or a tree, and the forms in which it prints that. */
#ifndef WRITEFOLD_SUMMARY_H
#define WRITEFOLD_SUMMARY_H

#include "cli/meter.h"

struct summary {
    const struct process *process; /* the one that was asked for, which need not have the shim */
    const struct counters *counters;
    const struct reading *readings; /* at least one */
    size_t count;
    size_t unreadable;
    /* In a series, since the report before or the start of the process; NULL otherwise. */
    const struct counters *step;
    double step_seconds;
};

struct summary summary_of_reading(const struct reading *reading);
size_t summary_count_enabled(const struct summary *summary);
size_t summary_count_retired(const struct summary *summary);
/* "on", "off", "retired" or "mixed". */
const char *summary_state(const struct summary *summary);
/* The value in the first process. Returns `buffer`. */
char *summary_setting(const struct summary *summary, enum setting which,
                      char buffer[SETTING_TEXT_MAX]);
bool summary_setting_differs(const struct summary *summary, enum setting which);

/* stat_table.c */
void print_table(const struct summary *summary);
void print_list(const struct survey *survey);
void print_series_heading(void);
void print_series_row(const struct summary *summary);

/* stat_json.c */
void print_json(const struct summary *summary, bool per_process);
void print_json_list(const struct survey *survey);

/* stat_prometheus.c: one series of each metric for each summary. */
void print_prometheus(const struct summary *summaries, size_t count);

#endif
