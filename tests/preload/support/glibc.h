/* Functions that only glibc has. They are weak, so that the scenarios link with musl too. */
#ifndef GLIBC_H
#define GLIBC_H

#include "scenario.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* GLIBC(name)(arguments...) calls it, or skips the scenario. */
#define GLIBC(name) (skip_without((void *)(name)), name)

static inline void skip_without(void *function)
{
    skip_on(ON_MUSL, "musl lacks this function");
    if (!function)
        skip("this glibc lacks the function");
}

#define WEAK __attribute__((weak))

/* NOLINTBEGIN(readability-redundant-declaration): glibc's headers declare some, but not weakly */
WEAK ssize_t __write(int, const void *, size_t);
WEAK ssize_t __send(int, const void *, size_t, int);
WEAK ssize_t __read(int, void *, size_t);
WEAK int __close(int);
WEAK int __poll(struct pollfd *, nfds_t, int);
WEAK ssize_t __read_chk(int, void *, size_t, size_t);
WEAK ssize_t __recv_chk(int, void *, size_t, size_t, int);
WEAK ssize_t __recvfrom_chk(int, void *, size_t, size_t, int, struct sockaddr *, socklen_t *);
WEAK int __poll_chk(struct pollfd *, nfds_t, int, size_t);
WEAK int __ppoll_chk(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *, size_t);
WEAK int __dprintf_chk(int, int, const char *, ...);
WEAK int __vdprintf_chk(int, int, const char *, va_list);
WEAK int epoll_pwait2(int, struct epoll_event *, int, const struct timespec *, const sigset_t *);
WEAK int fcntl64(int, int, ...);
WEAK ssize_t preadv2(int, const struct iovec *, int, off_t, int);
WEAK ssize_t pwritev2(int, const struct iovec *, int, off_t, int);
WEAK ssize_t pwritev64v2(int, const struct iovec *, int, off_t, int);
WEAK void closefrom(int);
WEAK int close_range(unsigned, unsigned, int);
WEAK int execveat(int, const char *, char *const[], char *const[], int);
WEAK int tgkill(pid_t, pid_t, int);
WEAK pid_t _Fork(void);
/* NOLINTEND(readability-redundant-declaration) */

/* Newer than the headers of musl or of glibc 2.28. */
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_open 434
#define SYS_clone3 435
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#endif
