/* Whether a process's limits on tasks leave room for the shim's writer. */
#ifndef WRITEFOLD_LOADER_TASK_LIMIT_H
#define WRITEFOLD_LOADER_TASK_LIMIT_H

#include "cli/target/procfs.h"

/* By the rule of shim/sys/task_limit.c. A limit that cannot be read is taken for none. */
bool task_limit_is_tight(const struct process *process);

#endif
