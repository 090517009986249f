/* Installing handlers, and the ways to tell another thread or process that it is its turn. */
#include "core/barrier.h"
#include "core/process.h"
#include "core/signals.h"
#include "hooks/hook.h"

#include <pthread.h>
#include <time.h>

HOOK(int, sigaction, int number, const struct sigaction *action, struct sigaction *previous)
{
    return signals_set_action(REAL(sigaction), number, action, previous);
}
GLIBC_ALIAS(sigaction, __sigaction);

#define INSTALLER(name)                                                    \
    HOOK(signal_handler, name, int number, signal_handler handler)         \
    {                                                                      \
        return signals_adopt_handler(number, REAL(name)(number, handler)); \
    }

/* clang-format off */
INSTALLER(signal)
INSTALLER(bsd_signal)
INSTALLER(sigset)
INSTALLER(__sysv_signal)
GLIBC_ALIAS(signal, ssignal);
GLIBC_ALIAS(__sysv_signal, sysv_signal);

HOOK_AFTER(process_before_signal(target, number), int, kill, (target, number),
           pid_t target, int number)
HOOK_AFTER(process_before_signal(0, number), int, killpg, (group, number), pid_t group, int number)
HOOK_AFTER(process_before_signal(0, number), int, raise, (number), int number)
HOOK_AFTER(process_before_signal(0, number), int, pthread_kill, (thread, number),
           pthread_t thread, int number)
HOOK_AFTER(process_before_signal(target, number), int, sigqueue, (target, number, value),
           pid_t target, int number, union sigval value)
#ifdef __GLIBC__
GLIBC_ALIAS(raise, gsignal);
HOOK_AFTER(process_before_signal(target, number), int, tgkill, (target, thread, number),
           pid_t target, pid_t thread, int number)
HOOK_AFTER(process_before_signal(0, number), int, pthread_sigqueue, (thread, number, value),
           pthread_t thread, int number, union sigval value)
HOOK_AFTER(process_before_signal(0, number), int, pidfd_send_signal, (fd, number, info, flags),
           int fd, int number, siginfo_t *info, unsigned flags)
#endif

#define HANDS_OVER_TURN(...) HOOK_AFTER(barrier_before_signalling(), int, __VA_ARGS__)

HANDS_OVER_TURN(eventfd_write, (fd, value), int fd, uint64_t value)
HANDS_OVER_TURN(flock, (fd, operation), int fd, int operation)
HANDS_OVER_TURN(lockf, (fd, command, length), int fd, int command, off_t length)
GLIBC_ALIAS(lockf, lockf64);
HANDS_OVER_TURN(sem_post, (semaphore), void *semaphore)
HANDS_OVER_TURN(semop, (id, steps, count), int id, void *steps, size_t count)
HANDS_OVER_TURN(semtimedop, (id, steps, count, timeout),
                int id, void *steps, size_t count, const struct timespec *timeout)
HANDS_OVER_TURN(msgsnd, (id, data, size, flags), int id, const void *data, size_t size, int flags)
HANDS_OVER_TURN(mq_send, (queue, data, size, priority),
                int queue, const char *data, size_t size, unsigned priority)
HANDS_OVER_TURN(mq_timedsend, (queue, data, size, priority, deadline), int queue,
                const char *data, size_t size, unsigned priority, const struct timespec *deadline)
/* clang-format on */
