/* The calls that read. */
#include "calls/message.h"
#include "calls/read.h"
#include "hooks/hook.h"

#define READ(fd_, flags_, wants_bytes_, real_call)                                           \
    struct read_call call = {.fd = (fd_), .flags = (flags_), .wants_bytes = (wants_bytes_)}; \
    return RECEIVE(&call, real_call)

/* The list is read only once the kernel has shown it to be sound. */
static ssize_t end_vectored(struct read_call *call, const struct iovec *parts, size_t count,
                            ssize_t result)
{
    call->wants_bytes = !result && message_has_space(parts, count);
    return read_end(call, result);
}

EARLY_HOOK(AS_IS(SYS_read), ssize_t, read, int fd, void *data, size_t size)
{
    READ(fd, 0, size, REAL(read)(fd, data, size));
}
GLIBC_ALIAS(read, __read);

HOOK(ssize_t, recv, int fd, void *data, size_t size, int flags)
{
    READ(fd, flags, size, REAL(recv)(fd, data, size, flags));
}

HOOK(ssize_t, recvfrom, int fd, void *data, size_t size, int flags, struct sockaddr *address,
     socklen_t *address_size)
{
    READ(fd, flags, size, REAL(recvfrom)(fd, data, size, flags, address, address_size));
}

HOOK(ssize_t, readv, int fd, const struct iovec *parts, int count)
{
    struct read_call call = {.fd = fd};
    if (!read_begin(&call))
        return -1;
    return end_vectored(&call, parts, (size_t)count, REAL(readv)(fd, parts, count));
}

EARLY_HOOK(kernel_call(SYS_preadv2, a, b, c, d, 0, e), ssize_t, preadv2, int fd,
           const struct iovec *parts, int count, off_t offset, int flags)
{
    struct read_call call = {.fd = fd};
    if (!read_begin(&call))
        return -1;
    return end_vectored(&call, parts, (size_t)count,
                        REAL(preadv2)(fd, parts, count, offset, flags));
}
GLIBC_ALIAS(preadv2, preadv64v2);

HOOK(ssize_t, recvmsg, int fd, struct msghdr *message, int flags)
{
    struct read_call call = {.fd = fd, .flags = flags, .makes_descriptors = !table_tcp_socket(fd)};
    if (!read_begin(&call))
        return -1;
    ssize_t result = REAL(recvmsg)(fd, message, flags);
    if (result < 0)
        return read_end(&call, result);
    message_received(message);
    return end_vectored(&call, message->msg_iov, message->msg_iovlen, result);
}

HOOK(int, recvmmsg, int fd, struct mmsghdr *messages, unsigned count, int flags,
     struct timespec *timeout)
{
    /* Unless told otherwise, it waits for every message. */
    bool waits_for_all = count > 1 && !(flags & MSG_WAITFORONE);
    struct read_call call = {.fd = fd,
                             .flags = flags | (waits_for_all ? MSG_WAITALL : 0),
                             .makes_descriptors = !table_tcp_socket(fd)};
    if (!read_begin(&call))
        return -1;
    int result =
        message_received_many(messages, REAL(recvmmsg)(fd, messages, count, flags, timeout));
    if (result <= 0)
        return (int)read_end(&call, result);
    const struct msghdr *first = &messages->msg_hdr;
    return end_vectored(&call, first->msg_iov, first->msg_iovlen, messages->msg_len) < 0 ? -1
                                                                                         : result;
}

HOOK(int, eventfd_read, int fd, uint64_t *value)
{
    struct read_call call = {.fd = fd};
    return (int)RECEIVE(&call, REAL(eventfd_read)(fd, value));
}

#ifdef __GLIBC__
HOOK(ssize_t, __read_chk, int fd, void *data, size_t size, size_t space)
{
    READ(fd, 0, size, REAL(__read_chk)(fd, data, size, space));
}

HOOK(ssize_t, __recv_chk, int fd, void *data, size_t size, size_t space, int flags)
{
    READ(fd, flags, size, REAL(__recv_chk)(fd, data, size, space, flags));
}

HOOK(ssize_t, __recvfrom_chk, int fd, void *data, size_t size, size_t space, int flags,
     struct sockaddr *address, socklen_t *address_size)
{
    READ(fd, flags, size,
         REAL(__recvfrom_chk)(fd, data, size, space, flags, address, address_size));
}
#endif
