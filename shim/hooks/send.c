/* The calls that write. */
#include "calls/fast_paths.h"
#include "calls/message.h"
#include "calls/read.h"
#include "calls/write.h"
#include "hooks/hook.h"
#include "socket/barrier.h"

#include <fcntl.h>

#define HOLDABLE_FLAGS (MSG_NOSIGNAL | MSG_DONTWAIT | MSG_MORE)
/* Keeps a hook's way for files and pipes down to a look-up and a jump. */
#define APART __attribute__((noinline)) static

/* From linux/fs.h, which a musl toolchain may lack. */
enum {
    WRITE_WITHOUT_WAITING = 8
};

static inline struct socket *socket_for_write(int fd)
{
    struct socket *socket = table_tcp_socket(fd);
    if (!socket)
        barrier_before_signalling();
    return socket;
}

/* Holds the write if it can; else `real_call` is made, after whatever must go first. */
#define WRITE(socket_, parts_, count_, size_, flags_, real_call)                               \
    if (LIKELY(!((flags_) & ~(MSG_NOSIGNAL | MSG_DONTWAIT)))) {                                \
        if (PEEK((socket_)->holding)) {                                                        \
            if (hold_append(socket_, fd, parts_, count_, size_))                               \
                return (ssize_t)(size_);                                                       \
        } else if (bypass_begin(socket_, size_)) {                                             \
            return bypass_end(fd, real_call);                                                  \
        }                                                                                      \
    }                                                                                          \
    struct write_call call;                                                                    \
    write_prepare(&call, socket_, (flags_) & ~HOLDABLE_FLAGS ? NULL : (parts_), count_, size_, \
                  flags_);                                                                     \
    return SEND(&call, real_call)

APART ssize_t write_socket(int fd, const void *data, size_t size, struct socket *socket);
APART ssize_t writev_socket(int fd, const struct iovec *parts, int count, struct socket *socket);

EARLY_HOOK(AS_IS(SYS_write), ssize_t, write, int fd, const void *data, size_t size)
{
    struct socket *socket = socket_for_write(fd);
    return socket && data ? write_socket(fd, data, size, socket) : REAL(write)(fd, data, size);
}
GLIBC_ALIAS(write, __write);

APART ssize_t write_socket(int fd, const void *data, size_t size, struct socket *socket)
{
    struct iovec part = {(void *)data, size};
    WRITE(socket, &part, 1, size, 0, REAL(write)(fd, data, size));
}

EARLY_HOOK(AS_IS(SYS_writev), ssize_t, writev, int fd, const struct iovec *parts, int count)
{
    struct socket *socket = socket_for_write(fd);
    return socket ? writev_socket(fd, parts, count, socket) : REAL(writev)(fd, parts, count);
}

APART ssize_t writev_socket(int fd, const struct iovec *parts, int count, struct socket *socket)
{
    size_t size;
    if (!message_size(parts, (size_t)count, &size) || !size)
        return REAL(writev)(fd, parts, count);
    WRITE(socket, parts, (size_t)count, size, 0, REAL(writev)(fd, parts, count));
}

HOOK(ssize_t, send, int fd, const void *data, size_t size, int flags)
{
    struct socket *socket = socket_for_write(fd);
    if (!socket || !data)
        return REAL(send)(fd, data, size, flags);
    struct iovec part = {(void *)data, size};
    WRITE(socket, &part, 1, size, flags, REAL(send)(fd, data, size, flags));
}
GLIBC_ALIAS(send, __send);

HOOK(ssize_t, sendto, int fd, const void *data, size_t size, int flags,
     const struct sockaddr *address, socklen_t address_size)
{
    struct socket *socket = table_tcp_socket(fd);
    if (!socket || !data || address) {
        struct write_call call = write_unholdable(fd, size, flags);
        return SEND(&call, REAL(sendto)(fd, data, size, flags, address, address_size));
    }
    struct iovec part = {(void *)data, size};
    WRITE(socket, &part, 1, size, flags, REAL(sendto)(fd, data, size, flags, NULL, address_size));
}

HOOK(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags)
{
    struct socket *socket = table_tcp_socket(fd);
    size_t size = 0;
    if (socket && (!message || !message_size(message->msg_iov, message->msg_iovlen, &size)))
        return REAL(sendmsg)(fd, message, flags);
    if (!socket || !message->msg_iov || message->msg_name || message->msg_controllen) {
        if (!socket)
            message_sending(message);
        struct write_call call = write_unholdable(fd, size, flags);
        return SEND(&call, REAL(sendmsg)(fd, message, flags));
    }
    WRITE(socket, message->msg_iov, message->msg_iovlen, size, flags,
          REAL(sendmsg)(fd, message, flags));
}

HOOK(int, sendmmsg, int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    message_sending_many(messages, count);
    struct write_call call = write_unholdable(fd, WRITE_ANY_SIZE, flags);
    if (!write_begin(&call))
        return -1;
    int sent = REAL(sendmmsg)(fd, messages, count, flags);
    write_end(&call, message_bytes_sent(messages, sent));
    return sent;
}
GLIBC_ALIAS(sendmmsg, __sendmmsg);

HOOK(ssize_t, sendfile, int fd, int source, off_t *offset, size_t size)
{
    struct write_call call = write_unholdable(fd, size, 0);
    call.write.is_file = true;
    return SEND(&call, REAL(sendfile)(fd, source, offset, size));
}
GLIBC_ALIAS(sendfile, sendfile64);

HOOK(ssize_t, splice, int source, off_t *source_offset, int fd, off_t *offset, size_t size,
     unsigned flags)
{
    struct read_call input = {
        .fd = source, .flags = flags & SPLICE_F_NONBLOCK ? MSG_DONTWAIT : 0, .wants_bytes = size};
    struct write_call call = write_unholdable(fd, size, 0);
    return RECEIVE(&input,
                   SEND(&call, REAL(splice)(source, source_offset, fd, offset, size, flags)));
}

EARLY_HOOK(kernel_call(SYS_pwritev2, a, b, c, d, 0, e), ssize_t, pwritev2, int fd,
           const struct iovec *parts, int count, off_t offset, int flags)
{
    struct write_call call =
        write_unholdable(fd, WRITE_ANY_SIZE, flags & WRITE_WITHOUT_WAITING ? MSG_DONTWAIT : 0);
    return SEND(&call, REAL(pwritev2)(fd, parts, count, offset, flags));
}
GLIBC_ALIAS(pwritev2, pwritev64v2);
