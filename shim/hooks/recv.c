/* The calls that read. */
#include "calls/message.h"
#include "calls/read.h"
#include "hooks/syscall.h"

#define READ(flags_, real_call)                                                 \
    struct read_call call = {.fd = fd, .flags = (flags_), .wants_bytes = size}; \
    return READ_CALL(&call, real_call)

/* The list is read only once the kernel has shown it to be sound. */
static ssize_t end_vectored(struct read_call *call, const struct iovec *parts, size_t count,
                            ssize_t result)
{
    call->wants_bytes = !result && message_has_space(parts, count);
    return read_end(call, result);
}

#define READ_VECTORED(real_call)        \
    struct read_call call = {.fd = fd}; \
    return read_begin(&call) ? end_vectored(&call, parts, (size_t)count, real_call) : -1

EARLY_HOOK(SYS_read, ssize_t, read, (fd, data, size), int fd, void *data, size_t size)
{
    READ(0, PASS(read, fd, data, size));
}
GLIBC_ALIAS(read, __read);

HOOK(ssize_t, recv, int fd, void *data, size_t size, int flags)
{
    READ(flags, REAL(recv)(fd, data, size, flags));
}

SYSTEM_HOOK(SYS_recvfrom, ssize_t, recvfrom, (fd, data, size, flags, from, from_size), int fd,
            void *data, size_t size, int flags, struct sockaddr *from, socklen_t *from_size)
{
    READ(flags, PASS(recvfrom, fd, data, size, flags, from, from_size));
}

SYSTEM_HOOK(SYS_readv, ssize_t, readv, (fd, parts, count), int fd, const struct iovec *parts,
            int count)
{
    READ_VECTORED(PASS(readv, fd, parts, count));
}

STAND_IN(preadv2, kernel_call(SYS_preadv2, a, b, c, d, 0, e));
BOTH_FORMS(SYS_preadv2, ssize_t, preadv2, (fd, parts, count, offset, flags), int fd,
           const struct iovec *parts, int count, off_t offset, int flags)
{
    READ_VECTORED(PASS(preadv2, fd, parts, count, offset, flags));
}
GLIBC_ALIAS(preadv2, preadv64v2);

SYSTEM_HOOK(SYS_recvmsg, ssize_t, recvmsg, (fd, message, flags), int fd, struct msghdr *message,
            int flags)
{
    struct read_call call = {
        .fd = fd, .flags = flags, .makes_descriptors = message_may_pass_descriptors(fd)};
    if (!read_begin(&call))
        return -1;
    ssize_t result = PASS(recvmsg, fd, message, flags);
    if (result < 0)
        return read_end(&call, result);
    message_received(fd, message);
    return end_vectored(&call, message->msg_iov, message->msg_iovlen, result);
}

SYSTEM_HOOK(SYS_recvmmsg, int, recvmmsg, (fd, messages, count, flags, timeout), int fd,
            struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout)
{
    /* Unless told otherwise, it waits for every message. */
    bool waits_for_all = count > 1 && !(flags & MSG_WAITFORONE);
    struct read_call call = {.fd = fd,
                             .flags = flags | (waits_for_all ? MSG_WAITALL : 0),
                             .makes_descriptors = message_may_pass_descriptors(fd)};
    if (!read_begin(&call))
        return -1;
    int result =
        message_received_many(fd, messages, PASS(recvmmsg, fd, messages, count, flags, timeout));
    if (result <= 0)
        return (int)read_end(&call, result);
    const struct msghdr *first = &messages->msg_hdr;
    return end_vectored(&call, first->msg_iov, first->msg_iovlen, messages->msg_len) < 0 ? -1
                                                                                         : result;
}

HOOK(int, eventfd_read, int fd, uint64_t *value)
{
    struct read_call call = {.fd = fd};
    return (int)READ_CALL(&call, REAL(eventfd_read)(fd, value));
}

#ifdef __GLIBC__
HOOK(ssize_t, __read_chk, int fd, void *data, size_t size, size_t space)
{
    READ(0, REAL(__read_chk)(fd, data, size, space));
}

HOOK(ssize_t, __recv_chk, int fd, void *data, size_t size, size_t space, int flags)
{
    READ(flags, REAL(__recv_chk)(fd, data, size, space, flags));
}

HOOK(ssize_t, __recvfrom_chk, int fd, void *data, size_t size, size_t space, int flags,
     struct sockaddr *from, socklen_t *from_size)
{
    READ(flags, REAL(__recvfrom_chk)(fd, data, size, space, flags, from, from_size));
}
#endif
