#include "process/handlers.h"

#include "process/crash.h"
#include "process/lifecycle.h"
#include "process/scheduling.h"
#include "socket/barrier.h"
#include "sys/thread.h"
#include "writer/writer.h"

#include <ucontext.h>

enum {
    DEEPEST_HANDLER = 1 << 20, /* bytes of stack */
    TRAMPOLINES = 128,
};

/* A slot is a handler's address with these bits, which no address has. 0 is free. */
#define WANTS_INFO (UINT64_C(1) << 63)
#define RUNS_ONCE (UINT64_C(1) << 62)

static _Atomic uint64_t slots[TRAMPOLINES];
/* Signals whose last handler got its SA_SIGINFO from the shim. */
static _Atomic uint64_t flag_was_added;
static _Atomic long process_id;

static informed_handler *handler_in(uint64_t slot)
{
    return (informed_handler *)(slot & ~(WANTS_INFO | RUNS_ONCE));
}

bool signals_is_fault(int number, const siginfo_t *info)
{
    return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
                                 number == SIGILL || number == SIGTRAP || number == SIGSYS);
}

bool signals_is_abort(int number, const siginfo_t *info)
{
    return number == SIGABRT && info->si_code == SI_TKILL && info->si_pid == PEEK(process_id);
}

static bool queue_again(int number, siginfo_t *info)
{
    long process = KERNEL(SYS_getpid);
    /* Without the flag, a handler installed behind libc has called this one, with no context. */
    if (!(kernel_get_action(number).flags & SA_SIGINFO) || signals_is_fault(number, info) ||
        (process != PEEK(process_id) && *process_is_original))
        return false;
    /* Under SA_NODEFER it is not blocked yet, and would come straight back. */
    uint64_t mask = kernel_signal_mask(SIG_BLOCK, SIGNAL_BIT(number));
    if (KERNEL(SYS_rt_tgsigqueueinfo, process, KERNEL(SYS_gettid), number, info) == 0)
        return true;
    kernel_signal_mask(SIG_SETMASK, mask);
    return false;
}

bool signals_defer(int number, siginfo_t *info, void *context)
{
    bool is_deferred = kernel_begin_calls() && queue_again(number, info);
    if (is_deferred)
        sigaddset(&((ucontext_t *)context)->uc_sigmask, number);
    /* thread_deliver_signals() ends the calls, once for each signal. */
    if (!is_deferred ||
        atomic_fetch_or(&this_thread.deferred_signals, SIGNAL_BIT(number)) & SIGNAL_BIT(number))
        kernel_end_calls();
    return is_deferred;
}

static void undo_reset(int number, informed_handler *trampoline)
{
    struct kernel_action action = kernel_get_action(number);
    if ((action.flags & (unsigned)SA_RESETHAND) && (void *)action.handler == (void *)SIG_DFL) {
        action.handler = trampoline;
        kernel_set_action(number, &action);
    }
}

/* A crash reporter that crashes too, or exits without libc, would leave the guard no chance. */
static void prepare_for_second_fault(void)
{
    if (!process_is_retired() && writer_is_running() && thread_enter()) {
        if (barrier_has_work())
            barrier_flush_all(TRIGGER_BARRIER);
        scheduling_suspend_holding();
        thread_leave();
    }
}

static informed_handler *const trampolines[TRAMPOLINES];

__attribute__((noinline)) static void run_handler(int number, siginfo_t *info, void *context,
                                                  int index)
{
    if (thread_is_busy() && signals_defer(number, info, context)) {
        undo_reset(number, trampolines[index]);
        return;
    }
    /* Signals deferred by the interrupted code are for it to unblock: its mask comes back. */
    uint64_t deferred = atomic_exchange(&this_thread.deferred_signals, 0);
    uintptr_t outer_frame = PEEK(this_thread.handler_frame);
    POKE(this_thread.handler_frame, (uintptr_t)__builtin_frame_address(0));

    uint64_t slot = atomic_load(&slots[index]);
    if (slot & RUNS_ONCE)
        process_resume(process_before_action(number, true));
    bool is_fault = SIGNAL_BIT(number) & FAULT_SIGNALS;
    if (is_fault)
        prepare_for_second_fault();
    /* The kernel passes all three arguments to either kind of handler, too. */
    handler_in(slot)(number, info, context);
    if (is_fault)
        this_thread.scheduling_epoch = 0;
    if (number == SIGABRT && !process_is_retired() && thread_enter()) {
        crash_expect_abort();
        thread_leave();
    }

    POKE(this_thread.handler_frame, outer_frame);
    atomic_fetch_or(&this_thread.deferred_signals, deferred);
    atomic_fetch_or(&this_thread.handled_signals, SIGNAL_BIT(number));
}

/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
                         EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_OCTAL_INDEX(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01)

#define DEFINE(index)                                                          \
    static void trampoline_##index(int number, siginfo_t *info, void *context) \
    {                                                                          \
        run_handler(number, info, context, index);                             \
    }
#define NAME(index) trampoline_##index,

EACH_OCTAL_INDEX(DEFINE)
static informed_handler *const trampolines[TRAMPOLINES] = {EACH_OCTAL_INDEX(NAME)};
/* clang-format on */

/* 0 if `handler` is no trampoline. */
static uint64_t slot_behind(informed_handler *handler)
{
    uint64_t slot;
    for (int i = 0; i < TRAMPOLINES && (slot = atomic_load(&slots[i])); i++) {
        if (trampolines[i] == handler)
            return slot;
    }
    return 0;
}

/* NULL where the handler is to be installed as it is. */
static informed_handler *trampoline_for(int number, informed_handler *handler, unsigned long flags)
{
    void *address = (void *)handler;
    if (address == (void *)SIG_DFL || address == (void *)SIG_IGN || address == (void *)SIG_ERR ||
        slot_behind(handler) || crash_hidden_action(number, address) || thread_is_busy() ||
        process_is_retired())
        return NULL;
    uint64_t wanted = (uintptr_t)address | (flags & SA_SIGINFO ? WANTS_INFO : 0) |
                      (flags & (unsigned)SA_RESETHAND ? RUNS_ONCE : 0);
    if (flags & SA_SIGINFO)
        atomic_fetch_and(&flag_was_added, ~SIGNAL_BIT(number));
    else
        atomic_fetch_or(&flag_was_added, SIGNAL_BIT(number));
    for (int i = 0; i < TRAMPOLINES; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&slots[i], &found, wanted) || found == wanted)
            return trampolines[i];
    }
    return NULL;
}

/* Turns an action as it is installed into the one that the program gave. */
static void unwrap(int number, struct kernel_action *action, uint64_t had_flag_added)
{
    const struct kernel_action *hidden = crash_hidden_action(number, (void *)action->handler);
    uint64_t slot = slot_behind(action->handler);
    if (hidden)
        *action = *hidden;
    else if (slot)
        action->handler = handler_in(slot);
    bool was_reset =
        (void *)action->handler == (void *)SIG_DFL && (action->flags & (unsigned)SA_RESETHAND);
    if (slot ? !(slot & WANTS_INFO) : was_reset && (had_flag_added & SIGNAL_BIT(number)))
        action->flags &= ~(unsigned long)SA_SIGINFO;
}

static bool is_signal(int number)
{
    return number >= 1 && number < SIGNALS;
}

int handlers_set_action(sigaction_call *real, int number, const struct sigaction *action,
                        struct sigaction *previous)
{
    if (!is_signal(number))
        return real(number, action, previous);

    uint64_t had_flag_added = atomic_load(&flag_was_added);
    bool banned = action && process_before_action(number, action->sa_handler == SIG_DFL);
    informed_handler *trampoline =
        action ? trampoline_for(number, action->sa_sigaction, (unsigned)action->sa_flags) : NULL;
    struct sigaction wrapped;
    if (trampoline) {
        wrapped = *action;
        wrapped.sa_sigaction = trampoline;
        wrapped.sa_flags |= SA_SIGINFO;
        action = &wrapped;
    }
    int result = real(number, action, previous);
    if (result == 0 && previous) {
        struct kernel_action found = {previous->sa_sigaction, (unsigned)previous->sa_flags,
                                      previous->sa_restorer, 0};
        memcpy(&found.mask, &previous->sa_mask, sizeof found.mask);
        unwrap(number, &found, had_flag_added);
        previous->sa_sigaction = found.handler;
        previous->sa_flags = (int)found.flags;
        previous->sa_restorer = found.restorer;
        memcpy(&previous->sa_mask, &found.mask, sizeof found.mask);
    }
    process_resume(banned);
    return result;
}

bool handlers_before_installing(int number, signal_handler handler)
{
    return is_signal(number) && process_before_action(number, handler == SIG_DFL);
}

void handlers_after_installing(int number, struct kernel_action *previous, bool banned)
{
    if (is_signal(number)) {
        if (previous)
            unwrap(number, previous, atomic_load(&flag_was_added));
        struct kernel_action action =
            banned ? kernel_get_action(number) : (struct kernel_action){0};
        action.handler = trampoline_for(number, action.handler, action.flags);
        action.flags |= SA_SIGINFO;
        if (action.handler)
            kernel_set_action(number, &action);
    }
    process_resume(banned);
}

void signals_set_process(void)
{
    POKE(process_id, KERNEL(SYS_getpid));
}

/* A handler that left by longjmp never says so; being outside its stack frame does. */
bool signals_in_handler(void)
{
    uintptr_t depth = PEEK(this_thread.handler_frame) - (uintptr_t)__builtin_frame_address(0);
    if (depth < DEEPEST_HANDLER)
        return true;
    POKE(this_thread.handler_frame, 0);
    return false;
}

void signals_watch(void)
{
    POKE(this_thread.handled_signals, 0);
}

bool signals_arrived(void)
{
    return PEEK(this_thread.handled_signals);
}

bool signals_arrived_without_restart(void)
{
    for (uint64_t left = PEEK(this_thread.handled_signals); left; left &= left - 1) {
        if (!(kernel_get_action(__builtin_ctzll(left) + 1).flags & SA_RESTART))
            return true;
    }
    return false;
}
