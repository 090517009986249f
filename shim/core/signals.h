/*
 * Keeps the program's signal handlers out of the shim's critical sections.
 *
 * Each handler is installed behind a trampoline. If the thread is busy, the trampoline blocks the
 * signal and queues it to the thread again; thread_leave() unblocks it, and the kernel delivers it
 * anew. To a handler, then, the shim's work is as atomic as a system call: it may write, close,
 * fork, exit or longjmp. The program reads back its own handler and flags.
 */
#ifndef WRITEFOLD_SIGNALS_H
#define WRITEFOLD_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

typedef void (*signal_handler)(int);
typedef int sigaction_call(int, const struct sigaction *, struct sigaction *);

int signals_set_action(sigaction_call *real, int number, const struct sigaction *action,
                       struct sigaction *previous);
/* After signal() or its kin returned `previous`: wraps the new handler, unwraps that one. */
signal_handler signals_adopt_handler(int number, signal_handler previous);

/* Notes whose threads may defer: a vfork child shares their state, but must not. */
void signals_set_process(void);
bool signals_in_handler(void);
bool signals_is_fatal(int number);

/*
 * Flushing before a call that sleeps widens the gap in which a signal would fail to interrupt it.
 * So the hook watches that gap, and fails with EINTR as the call would have.
 */
void signals_watch(void);
bool signals_arrived(void);
/* Likewise, for the calls that SA_RESTART resumes. */
bool signals_arrived_without_restart(void);

#endif
