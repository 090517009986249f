/* The calls that sleep for a time, a signal or a child. */
#include "calls/wait.h"
#include "hooks/syscall.h"
#include "sys/signals.h"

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

EARLY_HOOK(SYS_nanosleep, int, nanosleep, (length, left), const struct timespec *length,
           struct timespec *left)
{
    if (may_sleep())
        return PASS(nanosleep, length, left);
    leave_all(length, left);
    return interrupted();
}
GLIBC_ALIAS(nanosleep, __nanosleep);

SYSTEM_HOOK(SYS_clock_nanosleep, int, clock_nanosleep, (clock, flags, length, left),
            clockid_t clock, int flags, const struct timespec *length, struct timespec *left)
{
    if (may_sleep())
        return PASS(clock_nanosleep, clock, flags, length, left);
    if (!(flags & TIMER_ABSTIME))
        leave_all(length, left);
    return raw ? interrupted() : EINTR;
}

static void before_waiting_for_child(int options)
{
    if (!(options & WNOHANG))
        wait_before_sleep();
}

/* clang-format off */
UNVERSIONED(unsigned, sleep, return may_sleep() ? real(seconds) : seconds, unsigned seconds)
UNVERSIONED(int, usleep, return may_sleep() ? real(length) : interrupted(), unsigned length)
UNVERSIONED(int, pause, return may_sleep() ? real() : interrupted(), void)
SHORT_HOOK(return may_sleep() ? PASS(sigsuspend, mask) : interrupted(), SYS_rt_sigsuspend, int,
           sigsuspend, (mask), const sigset_t *mask)
GLIBC_ALIAS(sigsuspend, __sigsuspend);
REGISTER(sigsuspend, LEGACY(pause), system_pause);
HOOK_AFTER(wait_before_sleep(), int, thrd_sleep, (length, left),
           const struct timespec *length, struct timespec *left)
HOOK_AFTER(wait_before_sleep(), int, sigwait, (set, number), const sigset_t *set, int *number)
HOOK_AFTER(wait_before_sleep(), int, sigwaitinfo, (set, info), const sigset_t *set, siginfo_t *info)
SYSTEM_HOOK_AFTER(wait_before_sleep(), SYS_rt_sigtimedwait, int, sigtimedwait, (set, info, timeout),
                  const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
HOOK_AFTER(wait_before_sleep(), pid_t, wait, (status), int *status)
GLIBC_ALIAS(wait, __wait);
HOOK_AFTER(before_waiting_for_child(options), pid_t, waitpid, (child, status, options),
           pid_t child, int *status, int options)
GLIBC_ALIAS(waitpid, __waitpid);
SYSTEM_HOOK_AFTER(before_waiting_for_child(options), SYS_waitid, int, waitid,
                  (kind, id, info, options), idtype_t kind, id_t id, siginfo_t *info, int options)
HOOK_AFTER(before_waiting_for_child(options), pid_t, wait3, (status, options, usage),
           int *status, int options, struct rusage *usage)
SYSTEM_HOOK_AFTER(before_waiting_for_child(options), SYS_wait4, pid_t, wait4,
                  (child, status, options, usage),
                  pid_t child, int *status, int options, struct rusage *usage)
