#include "core/signals.h"

#include "core/thread.h"

#include <ucontext.h>

enum {
    SIGNALS = 65,
    DEEPEST_HANDLER = 1 << 20, /* bytes of stack */
};

typedef void informed_handler(int, siginfo_t *, void *);

/* The kernel's struct sigaction, which is not libc's. */
struct kernel_action {
    informed_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

struct program_action {
    informed_handler *handler;
    bool wants_info;
};

static informed_handler *_Atomic handlers[SIGNALS];
static _Atomic bool handler_wants_info[SIGNALS];
static _Atomic long process_id;

static informed_handler trampoline;

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

static bool is_function(const void *handler)
{
    return handler != (void *)SIG_DFL && handler != (void *)SIG_IGN && handler != (void *)SIG_ERR;
}

static struct kernel_action installed_action(int number)
{
    struct kernel_action action = {0};
    KERNEL(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask);
    return action;
}

static void install_trampoline(int number, struct kernel_action action)
{
    action.handler = trampoline;
    action.flags |= SA_SIGINFO;
    KERNEL(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
}

/* Returning from one of these would only repeat the instruction that caused it. */
static bool is_fault(int number, const siginfo_t *info)
{
    return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
                                 number == SIGILL || number == SIGTRAP || number == SIGSYS);
}

static bool defer(int number, siginfo_t *info, ucontext_t *interrupted)
{
    long process = KERNEL(SYS_getpid);
    if (is_fault(number, info) || (process != PEEK(process_id) && *process_is_original))
        return false;

    /* Under SA_NODEFER it is not blocked yet, and would come straight back. */
    uint64_t mask = kernel_signal_mask(SIG_BLOCK, bit_of(number));
    if (KERNEL(SYS_rt_tgsigqueueinfo, process, KERNEL(SYS_gettid), number, info) < 0) {
        kernel_signal_mask(SIG_SETMASK, mask);
        return false;
    }
    struct kernel_action action = installed_action(number);
    if ((action.flags & (unsigned)SA_RESETHAND) && (void *)action.handler == (void *)SIG_DFL)
        install_trampoline(number, action);
    sigaddset(&interrupted->uc_sigmask, number);
    atomic_fetch_or(&this_thread.deferred_signals, bit_of(number));
    return true;
}

static void trampoline(int number, siginfo_t *info, void *context)
{
    if (thread_is_busy() && defer(number, info, context))
        return;

    /* Signals deferred by the interrupted code are for it to unblock: its mask comes back. */
    uint64_t deferred = atomic_exchange(&this_thread.deferred_signals, 0);
    uintptr_t outer_frame = PEEK(this_thread.handler_frame);
    POKE(this_thread.handler_frame, (uintptr_t)__builtin_frame_address(0));

    /* The kernel passes all three arguments to either kind of handler, too. */
    atomic_load (&handlers[number])(number, info, context);

    POKE(this_thread.handler_frame, outer_frame);
    atomic_fetch_or(&this_thread.deferred_signals, deferred);
    atomic_fetch_or(&this_thread.handled_signals, bit_of(number));
}

static struct program_action program_action_of(int number)
{
    return (struct program_action){atomic_load(&handlers[number]),
                                   atomic_load(&handler_wants_info[number])};
}

/* False where the handler is to be installed as it is. */
static bool remember(int number, informed_handler *handler, unsigned long flags)
{
    if (!is_function((void *)handler) || handler == trampoline || thread_is_busy())
        return false;
    atomic_store(&handlers[number], handler);
    atomic_store(&handler_wants_info[number], flags & SA_SIGINFO);
    return true;
}

int signals_set_action(sigaction_call *real, int number, const struct sigaction *action,
                       struct sigaction *previous)
{
    if (number < 1 || number >= SIGNALS)
        return real(number, action, previous);

    struct program_action before = program_action_of(number);
    struct sigaction wrapped;
    if (action && remember(number, action->sa_sigaction, (unsigned)action->sa_flags)) {
        wrapped = *action;
        wrapped.sa_sigaction = trampoline;
        wrapped.sa_flags |= SA_SIGINFO;
        action = &wrapped;
    }
    int result = real(number, action, previous);
    if (result != 0 || !previous)
        return result;

    bool was_wrapped = previous->sa_sigaction == trampoline;
    bool was_reset = previous->sa_handler == SIG_DFL && (previous->sa_flags & (int)SA_RESETHAND);
    if (was_wrapped)
        previous->sa_sigaction = before.handler;
    if ((was_wrapped || was_reset) && before.handler && !before.wants_info)
        previous->sa_flags &= ~SA_SIGINFO;
    return 0;
}

signal_handler signals_adopt_handler(int number, signal_handler previous)
{
    if (previous == SIG_ERR || number < 1 || number >= SIGNALS)
        return previous;
    if ((void *)previous == (void *)trampoline)
        previous = (signal_handler)(void *)program_action_of(number).handler;
    struct kernel_action action = installed_action(number);
    if (remember(number, action.handler, action.flags))
        install_trampoline(number, action);
    return previous;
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

bool signals_is_fatal(int number)
{
    return (void *)installed_action(number).handler == (void *)SIG_DFL;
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
        if (!(installed_action(__builtin_ctzll(left) + 1).flags & SA_RESTART))
            return true;
    }
    return false;
}
