/*
 * Events in the life of the whole process. Each function enters the shim by itself and keeps
 * errno.
 */
#ifndef WRITEFOLD_LIFECYCLE_H
#define WRITEFOLD_LIFECYCLE_H

#include "sys/live_settings.h"

#include <stdbool.h>

/* Under a socket's lock: a writer runs, the code has been checked, and signals are guarded. */
bool process_is_ready_to_hold(void);
/* Works towards that, and tells whether it is so. Between enter and leave, with no lock held. */
bool process_prepare_to_hold(void);
/* For the writer: a step of its share in that. Returns when to come back, or FOREVER. */
uint64_t process_prepare_in_background(void);

/* Flushes for the last time and writes the summary. Later writes go direct. */
void process_end(void);
bool process_is_ending(void);

/* Each of these may ban holding, until process_resume() is given what it returned. */
bool process_before_exec(void);
/* For a call that must find no thread of the shim's. */
bool process_pause(void);
bool process_before_unshare(unsigned long flags);
bool process_before_prctl(int operation, long first, long second);
/* A signal is sent to `target`, a process id as kill() takes it. */
bool process_before_signal(long target, int number);
/* A signal gets an action. */
bool process_before_action(int number, bool to_default);
void process_resume(bool banned);

/* Likewise, around a change to the scheduling of a thread. */
bool process_before_scheduling(void);
void process_after_scheduling(bool banned);
/* system() ignores two signals while it runs, and then puts back what it found. */
void process_after_system(void);

/* All writes go direct for good, and the shim makes no more system calls. */
void process_retire(enum demotion reason);

static inline bool process_is_retired(void)
{
    return __atomic_load_n(&writefold_control.retired, __ATOMIC_RELAXED);
}

void process_before_seccomp(unsigned operation, long flags, long filter);

#endif
