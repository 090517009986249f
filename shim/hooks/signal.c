/* Installing handlers, and the ways to tell another thread or process that it is its turn. */
#include "hooks/hook.h"
#include "process/handlers.h"
#include "process/lifecycle.h"
#include "socket/barrier.h"

#include <pthread.h>
#include <time.h>

HOOK(int, sigaction, int number, const struct sigaction *action, struct sigaction *previous)
{
    return handlers_set_action(REAL(sigaction), number, action, previous);
}
GLIBC_ALIAS(sigaction, __sigaction);

static signal_handler install(signal_handler (*real)(int, signal_handler), int number,
                              signal_handler handler)
{
    bool banned = handlers_before_installing(number, handler);
    struct kernel_action previous = {.handler = (void *)real(number, handler)};
    handlers_after_installing(number, &previous, banned);
    return (void *)previous.handler;
}

#define INSTALLER(name)                                                                  \
    UNVERSIONED(signal_handler, name, return install(real, number, handler), int number, \
                signal_handler handler)
#define SIGNALLING(target, call) return WHILE_BANNED(process_before_signal(target, number), call)

/* clang-format off */
INSTALLER(signal)
INSTALLER(bsd_signal)
INSTALLER(sigset)
INSTALLER(__sysv_signal)
GLIBC_ALIAS(signal, ssignal);
GLIBC_ALIAS(__sysv_signal, sysv_signal);

UNVERSIONED(int, kill, SIGNALLING(target, real(target, number)), pid_t target, int number)
UNVERSIONED(int, killpg, SIGNALLING(0, real(group, number)), pid_t group, int number)
UNVERSIONED(int, raise, SIGNALLING(0, real(number)), int number)
TWO_VERSIONS(FIRST_VERSION, "GLIBC_2.34", int, pthread_kill, SIGNALLING(0, real(thread, number)),
             pthread_t thread, int number)
UNVERSIONED(int, sigqueue, SIGNALLING(target, real(target, number, value)),
            pid_t target, int number, union sigval value)
#ifdef __GLIBC__
GLIBC_ALIAS(raise, gsignal);
UNVERSIONED(int, pthread_sigqueue, SIGNALLING(0, real(thread, number, value)),
            pthread_t thread, int number, union sigval value)

EARLY_HOOK(AS_IS(SYS_tgkill), int, tgkill, pid_t target, pid_t thread, int number)
{
    SIGNALLING(target, REAL(tgkill)(target, thread, number));
}

EARLY_HOOK(AS_IS(CALL_PIDFD_SEND_SIGNAL), int, pidfd_send_signal, int fd, int number,
           siginfo_t *info, unsigned flags)
{
    SIGNALLING(0, REAL(pidfd_send_signal)(fd, number, info, flags));
}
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

/* None of these can write to a socket. */
#define WRITES_ELSEWHERE(...) HOOK_AFTER(barrier_before_signalling(), ssize_t, __VA_ARGS__)

WRITES_ELSEWHERE(pwrite, (fd, data, size, offset),
                 int fd, const void *data, size_t size, off_t offset)
GLIBC_ALIAS(pwrite, pwrite64);
WRITES_ELSEWHERE(pwritev, (fd, parts, count, offset),
                 int fd, const void *parts, int count, off_t offset)
GLIBC_ALIAS(pwritev, pwritev64);
WRITES_ELSEWHERE(vmsplice, (fd, parts, count, flags),
                 int fd, const void *parts, size_t count, unsigned flags)
WRITES_ELSEWHERE(tee, (source, fd, size, flags), int source, int fd, size_t size, unsigned flags)
WRITES_ELSEWHERE(copy_file_range, (source, source_offset, fd, offset, size, flags), int source,
                 off_t *source_offset, int fd, off_t *offset, size_t size, unsigned flags)
/* clang-format on */
