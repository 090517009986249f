/*
 * Keeps the program's signal handlers out of the shim's critical sections.
 *
 * Each handler is installed behind a trampoline. If the thread is busy, the trampoline blocks the
 * signal and queues it to the thread again; thread_leave() unblocks it, and the kernel delivers it
 * anew. To a handler, then, the shim's work is as atomic as a system call: it may write, close,
 * fork, exit or longjmp. The program reads back its own handler and flags.
 *
 * Each distinct handler has a trampoline of its own, for good. So a library behind the shim that
 * stores one and calls it later, as libjsig does, reaches the handler that it was given.
 */
#ifndef WRITEFOLD_HANDLERS_H
#define WRITEFOLD_HANDLERS_H

#include "sys/kernel.h"

#include <signal.h>
#include <stdbool.h>

typedef void (*signal_handler)(int);
typedef int sigaction_call(int, const struct sigaction *, struct sigaction *);

int handlers_set_action(sigaction_call *real, int number, const struct sigaction *action,
                        struct sigaction *previous);
/* Around signal() and its kin. `previous` is what they gave, and becomes the program's own. */
bool handlers_before_installing(int number, signal_handler handler);
void handlers_after_installing(int number, struct kernel_action *previous, bool banned);

/* In a handler, on a busy thread. True if the signal comes again when the thread leaves. */
bool signals_defer(int number, siginfo_t *info, void *context);
/* Returning from it would only repeat the instruction that caused it. */
bool signals_is_fault(int number, const siginfo_t *info);
/* It may be from abort(), which would not wait for it to come again. */
bool signals_is_abort(int number, const siginfo_t *info);

/* Notes whose threads may defer: a vfork child shares their state, but must not. */
void signals_set_process(void);
bool signals_in_handler(void);

/*
 * Flushing before a call that sleeps widens the gap in which a signal would fail to interrupt it.
 * So the hook watches that gap, and fails with EINTR as the call would have.
 */
void signals_watch(void);
bool signals_arrived(void);
/* Likewise, for the calls that SA_RESTART resumes. */
bool signals_arrived_without_restart(void);

#endif
