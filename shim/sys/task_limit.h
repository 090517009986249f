/* A writer counts against RLIMIT_NPROC and the cgroup's pids.max, as the program's own tasks do. */
#pragma once

#include <stdbool.h>

/* Whether each limit has plenty of tasks to spare. Only one thread may ask at a time. */
bool task_limits_allow_writer(bool is_forked_child);
