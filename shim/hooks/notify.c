/* The ways to tell another process, without a signal, that it is its turn to write to a socket. */
#include "hooks/syscall.h"
#include "socket/barrier.h"

#include <time.h>

#define NOTIFIES(type, name, ...) \
    SYSTEM_HOOK_AFTER(barrier_before_signalling(), SYS_##name, type, name, __VA_ARGS__)
#define NOTIFIES_IN_LIBC(...) HOOK_AFTER(barrier_before_signalling(), int, __VA_ARGS__)

/* clang-format off */
NOTIFIES_IN_LIBC(eventfd_write, (fd, value), int fd, uint64_t value)
NOTIFIES_IN_LIBC(lockf, (fd, command, length), int fd, int command, off_t length)
GLIBC_ALIAS(lockf, lockf64);
NOTIFIES_IN_LIBC(sem_post, (semaphore), void *semaphore)
NOTIFIES_IN_LIBC(mq_send, (queue, data, size, priority),
                 int queue, const char *data, size_t size, unsigned priority)
NOTIFIES(int, flock, (fd, operation), int fd, int operation)
NOTIFIES(int, semop, (id, steps, count), int id, void *steps, size_t count)
NOTIFIES(int, semtimedop, (id, steps, count, timeout),
         int id, void *steps, size_t count, const struct timespec *timeout)
NOTIFIES(int, msgsnd, (id, data, size, flags), int id, const void *data, size_t size, int flags)
NOTIFIES(int, mq_timedsend, (queue, data, size, priority, deadline), int queue,
         const char *data, size_t size, unsigned priority, const struct timespec *deadline)

/* None of these can write to a socket. */
SYSTEM_HOOK_AFTER(barrier_before_signalling(), SYS_pwrite64, ssize_t, pwrite,
                  (fd, data, size, offset), int fd, const void *data, size_t size, off_t offset)
GLIBC_ALIAS(pwrite, pwrite64);
NOTIFIES(ssize_t, pwritev, (fd, parts, count, offset),
         int fd, const void *parts, int count, off_t offset)
GLIBC_ALIAS(pwritev, pwritev64);
NOTIFIES(ssize_t, vmsplice, (fd, parts, count, flags),
         int fd, const void *parts, size_t count, unsigned flags)
NOTIFIES(ssize_t, tee, (source, fd, size, flags), int source, int fd, size_t size, unsigned flags)
NOTIFIES(ssize_t, copy_file_range, (source, from, fd, to, size, flags),
         int source, off_t *from, int fd, off_t *to, size_t size, unsigned flags)
/* clang-format on */
