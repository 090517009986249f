#ifndef WRITEFOLD_LOADER_SESSION_H
#define WRITEFOLD_LOADER_SESSION_H

#include "cli/trace.h"

/* One run of `writefold trace`, from loading the programs to the last report. Gives its status. */
int session_run(struct trace_options *options);

#endif
