/* A process as the kernel accounts for it. */
#ifndef CONNECTIONS_WATCH_H
#define CONNECTIONS_WATCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

uint64_t watch_anonymous_bytes(pid_t pid);
uint64_t watch_threads(pid_t pid);
bool watch_is_asleep(pid_t pid);
/* Context switches of its present threads. */
uint64_t watch_switches(pid_t pid);

#endif
