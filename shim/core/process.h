/*
 * Events in the life of the whole process. Each function enters the shim by itself and keeps
 * errno.
 */
#ifndef WRITEFOLD_PROCESS_H
#define WRITEFOLD_PROCESS_H

#include "common/counters.h"

#include <stdbool.h>

/* Flushes for the last time and writes the summary. Later writes go direct. */
void process_end(void);
bool process_is_ending(void);

/* Each of these may ban holding, until process_resume() is given what it returned. */
bool process_before_exec(void);
/* For a call that must find no thread of the shim's. */
bool process_pause(void);
bool process_before_unshare(unsigned long flags);
bool process_before_prctl(int operation, long first, long second);
void process_resume(bool banned);

/* All writes go direct for good, and the shim makes no more system calls. */
void process_retire(enum demotion reason);
bool process_is_retired(void);
void process_before_seccomp(unsigned operation, long flags, long filter);

/* Before a signal is sent to `target`, a process id as kill() takes it. */
void process_before_signal(long target, int number);

#endif
