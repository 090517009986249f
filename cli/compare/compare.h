/*
 * `writefold compare`. The command hands over to writefold-trace, which runs the same code with
 * eBPF as its instrument; where there is no tracer, the command runs it with none.
 */
#ifndef WRITEFOLD_CLI_COMPARE_H
#define WRITEFOLD_CLI_COMPARE_H

#include "cli/compare/phases.h"

/* Returns -1 if the command should go on, and its status otherwise. */
int compare_read_options(struct compare_options *options, int argc, char **argv);

int compare_main(int argc, char **argv);

#endif
