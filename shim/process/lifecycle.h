/*
 * Whether the process as a whole may hold writes: getting ready to, pausing, and ending. Each
 * function enters the shim by itself and keeps errno, unless it says otherwise.
 */
#pragma once

#include "sys/live_settings.h"
#include "sys/thread.h"

/* Under a socket's lock: a writer runs, the code has been checked, and signals are guarded. */
bool process_is_ready_to_hold(void);
/* These three are for between enter and leave, with no lock held. The first works towards that. */
bool process_prepare_to_hold(void);
void process_adopt_settings(void);

static inline void process_refresh_settings(void)
{
    if (UNLIKELY(live_settings_are_stale()))
        process_adopt_settings();
}

/* Each of these may ban holding, until process_resume() is given what it returned. */
bool process_flush_and_ban(void);
/* Before exec, or `is_end`: sends all for the last time. The end also writes the summary. */
bool process_finish(bool is_end);
/* For a call that must find no thread of the shim's. */
bool process_pause(void);
/* If this returns true, the caller is inside the shim and must leave. */
bool process_enter_and_ban(void);
void process_resume(bool banned);

bool process_is_ending(void);
/* All writes go direct for good, and the shim lets go of all sockets. */
void process_retire(enum demotion reason);
void process_retire_naming(enum demotion reason, const char *file);
/* That, and afterwards no thread makes a system call of the shim's. */
void process_before_filter(void);

static inline bool process_is_retired(void)
{
    return __atomic_load_n(&writefold_control.retired, __ATOMIC_RELAXED);
}

static inline bool process_enter(void)
{
    return !process_is_retired() && thread_enter();
}
