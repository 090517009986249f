/* stdio and POSIX AIO, which write and close inside libc, past the other hooks. */
#include "calls/descriptor.h"
#include "hooks/hook.h"
#include "socket/barrier.h"

#include <aio.h>
#include <errno.h>
#include <stdio.h>

static int number_of(FILE *stream)
{
    int saved_errno = errno;
    int fd = stream ? fileno(stream) : -1;
    errno = saved_errno;
    return fd;
}

static FILE *opened(FILE *stream)
{
    descriptor_opened(number_of(stream));
    return stream;
}

/* clang-format off */
HOOK_AFTER(descriptor_hand_over(fd, DEMOTION_STDIO), FILE *, fdopen, (fd, mode),
           int fd, const char *mode)
HOOK_AFTER(descriptor_closing(number_of(stream)), int, fclose, (stream), FILE *stream)
HOOK_AFTER(barrier_before_signalling(), int, fflush, (stream), FILE *stream)
HOOK_AFTER(barrier_before_signalling(), int, fflush_unlocked, (stream), FILE *stream)
HOOK_AFTER(barrier_before_signalling(), int, pclose, (stream), FILE *stream)
/* clang-format on */

HOOK(FILE *, fopen, const char *path, const char *mode)
{
    return opened(REAL(fopen)(path, mode));
}
GLIBC_ALIAS(fopen, fopen64);

HOOK(FILE *, freopen, const char *path, const char *mode, FILE *stream)
{
    descriptor_closing(number_of(stream));
    return opened(REAL(freopen)(path, mode, stream));
}
GLIBC_ALIAS(freopen, freopen64);

static void before_requests(struct aiocb *const *requests, int count)
{
    for (int i = 0; i < count; i++) {
        if (requests[i])
            descriptor_hand_over(requests[i]->aio_fildes, DEMOTION_AIO);
    }
    barrier_before_signalling();
}

/* clang-format off */
HOOK_AFTER(before_requests(&request, 1), int, aio_write, (request), struct aiocb *request)
GLIBC_ALIAS(aio_write, aio_write64);
HOOK_AFTER(before_requests(&request, 1), int, aio_read, (request), struct aiocb *request)
GLIBC_ALIAS(aio_read, aio_read64);
/* clang-format on */

#define LISTING                       \
    before_requests(requests, count); \
    return real(mode, requests, count, event)
#define LIST_PARAMETERS int mode, struct aiocb *const *requests, int count, struct sigevent *event

#if defined(__GLIBC__) && defined(__x86_64__)
#define LIST_CALL(name)                                                   \
    TWO_EARLY_VERSIONS("GLIBC_2.34", int, name, LISTING, LIST_PARAMETERS) \
    ONE_VERSION(middle_##name, "@", "GLIBC_2.4", FIRST_VERSION, int, name, LISTING, LIST_PARAMETERS)
LIST_CALL(lio_listio)
LIST_CALL(lio_listio64)
#else
UNVERSIONED(int, lio_listio, LISTING, LIST_PARAMETERS)
GLIBC_ALIAS(lio_listio, lio_listio64);
#endif
