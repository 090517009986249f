/* The calls that sleep for a time, a signal or a child. */
#include "calls/wait.h"
#include "hooks/hook.h"
#include "process/handlers.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

/* False if a signal came meanwhile, which would have ended the sleep. */
static bool may_sleep(void)
{
    wait_before_sleep();
    return !signals_arrived();
}

static int interrupted(void)
{
    return (int)libc_result(-EINTR);
}

static void leave_all(const struct timespec *length, struct timespec *left)
{
    if (left && length)
        *left = *length;
}

EARLY_HOOK(AS_IS(SYS_nanosleep), int, nanosleep, const struct timespec *length,
           struct timespec *left)
{
    if (may_sleep())
        return REAL(nanosleep)(length, left);
    leave_all(length, left);
    return interrupted();
}
GLIBC_ALIAS(nanosleep, __nanosleep);

HOOK(int, clock_nanosleep, clockid_t clock, int flags, const struct timespec *length,
     struct timespec *left)
{
    if (may_sleep())
        return REAL(clock_nanosleep)(clock, flags, length, left);
    if (!(flags & TIMER_ABSTIME))
        leave_all(length, left);
    return EINTR;
}

HOOK(unsigned, sleep, unsigned seconds)
{
    return may_sleep() ? REAL(sleep)(seconds) : seconds;
}

HOOK(int, usleep, unsigned microseconds)
{
    return may_sleep() ? REAL(usleep)(microseconds) : interrupted();
}

HOOK(int, pause, void)
{
    return may_sleep() ? REAL(pause)() : interrupted();
}

HOOK(int, sigsuspend, const sigset_t *mask)
{
    return may_sleep() ? REAL(sigsuspend)(mask) : interrupted();
}

/* clang-format off */
HOOK_AFTER(wait_before_sleep(), int, thrd_sleep, (length, left),
           const struct timespec *length, struct timespec *left)
HOOK_AFTER(wait_before_sleep(), int, sigwait, (set, number), const sigset_t *set, int *number)
HOOK_AFTER(wait_before_sleep(), int, sigwaitinfo, (set, info), const sigset_t *set, siginfo_t *info)
HOOK_AFTER(wait_before_sleep(), int, sigtimedwait, (set, info, timeout),
           const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
/* clang-format on */

static void before_waiting_for_child(int options)
{
    if (!(options & WNOHANG))
        wait_before_sleep();
}

/* clang-format off */
HOOK_AFTER(wait_before_sleep(), pid_t, wait, (status), int *status)
HOOK_AFTER(before_waiting_for_child(options), pid_t, waitpid, (child, status, options),
           pid_t child, int *status, int options)
HOOK_AFTER(before_waiting_for_child(options), int, waitid, (kind, id, info, options),
           idtype_t kind, id_t id, siginfo_t *info, int options)
HOOK_AFTER(before_waiting_for_child(options), pid_t, wait3, (status, options, usage),
           int *status, int options, struct rusage *usage)
HOOK_AFTER(before_waiting_for_child(options), pid_t, wait4, (child, status, options, usage),
           pid_t child, int *status, int options, struct rusage *usage)
/* clang-format on */
