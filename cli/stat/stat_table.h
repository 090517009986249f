/* `writefold stat` for people. */
#ifndef WRITEFOLD_CLI_STAT_TABLE_H
#define WRITEFOLD_CLI_STAT_TABLE_H

#include "cli/stat/stat_summary.h"

void print_table(const struct summary *summary);
void print_list(const struct survey *survey);
void print_series_heading(void);
void print_series_row(const struct summary *summary);

#endif
