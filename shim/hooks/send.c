/* The calls that write. One that comes through syscall() is never held, nor its list read. */
#include "calls/fast_paths.h"
#include "calls/message.h"
#include "calls/read.h"
#include "calls/write.h"
#include "hooks/syscall.h"

#include <fcntl.h>

#define HOLDABLE_FLAGS (MSG_NOSIGNAL | MSG_DONTWAIT | MSG_MORE)
/* Keeps a hook's way for files and pipes down to a look-up and a jump. */
#define APART __attribute__((noinline)) static

/* With no buffer a call sends nothing, or an empty datagram. */
static inline struct socket *socket_for_buffer(int fd, const void *data)
{
    struct socket *socket = socket_for_write(fd);
    return socket && (LIKELY(data) || socket_is_udp(socket)) ? socket : NULL;
}

/* Holds the write on `socket` if it can; else `real_call` is made, after whatever must go first. */
#define WRITE_TO(message_, parts_, count_, size_, flags_, real_call)                          \
    if (LIKELY(!raw && !((flags_) & ~(MSG_NOSIGNAL | MSG_DONTWAIT)))) {                       \
        if (socket_holds(socket)) {                                                           \
            if (!socket_is_udp(socket) && append_to_batch(socket, fd, parts_, count_, size_)) \
                return (ssize_t)(size_);                                                      \
        } else if (bypass_begin(socket, size_)) {                                             \
            return bypass_end(fd, real_call);                                                 \
        }                                                                                     \
    }                                                                                         \
    return WRITE_CALL(real_call, socket, fd, flags_,                                          \
                      raw || ((flags_) & ~HOLDABLE_FLAGS) ? NULL : (parts_), count_,          \
                      .size = (size_), .message = (message_))
#define WRITE(...) WRITE_TO(NULL, __VA_ARGS__)

/* For a call that can only be passed on, to any kind of descriptor. */
#define PASS_WRITE(real_call, ...) WRITE_CALL(real_call, socket_for_write(fd), fd, __VA_ARGS__)

APART ssize_t write_socket(int fd, const void *data, size_t size, struct socket *socket,
                           const struct raw_call *raw);
APART ssize_t writev_socket(int fd, const struct iovec *parts, int count, struct socket *socket,
                            const struct raw_call *raw);

EARLY_HOOK(SYS_write, ssize_t, write, (fd, data, size), int fd, const void *data, size_t size)
{
    struct socket *socket = socket_for_buffer(fd, data);
    return socket ? write_socket(fd, data, size, socket, raw) : PASS(write, fd, data, size);
}
GLIBC_ALIAS(write, __write);

APART ssize_t write_socket(int fd, const void *data, size_t size, struct socket *socket,
                           const struct raw_call *raw)
{
    struct iovec part = {(void *)data, size};
    WRITE(&part, 1, size, 0, PASS(write, fd, data, size));
}

EARLY_HOOK(SYS_writev, ssize_t, writev, (fd, parts, count), int fd, const struct iovec *parts,
           int count)
{
    struct socket *socket = socket_for_write(fd);
    return socket ? writev_socket(fd, parts, count, socket, raw) : PASS(writev, fd, parts, count);
}

APART ssize_t writev_socket(int fd, const struct iovec *parts, int count, struct socket *socket,
                            const struct raw_call *raw)
{
    size_t size = WRITE_ANY_SIZE;
    if (!raw && (!message_size(parts, (size_t)count, &size) || !size))
        return PASS(writev, fd, parts, count);
    WRITE(parts, (size_t)count, size, 0, PASS(writev, fd, parts, count));
}

HOOK(ssize_t, send, int fd, const void *data, size_t size, int flags)
{
    const struct raw_call *raw = NULL;
    struct socket *socket = socket_for_buffer(fd, data);
    if (!socket)
        return REAL(send)(fd, data, size, flags);
    struct iovec part = {(void *)data, size};
    WRITE(&part, 1, size, flags, REAL(send)(fd, data, size, flags));
}
GLIBC_ALIAS(send, __send);

SYSTEM_HOOK(SYS_sendto, ssize_t, sendto, (fd, data, size, flags, to, to_size), int fd,
            const void *data, size_t size, int flags, const struct sockaddr *to, socklen_t to_size)
{
    struct socket *socket = socket_for_write(fd);
    if (!socket)
        return PASS(sendto, fd, data, size, flags, to, to_size);
    if (!data || (to && !socket_is_udp(socket)))
        return PASS_WRITE(PASS(sendto, fd, data, size, flags, to, to_size), flags, .size = size);
    struct iovec part = {(void *)data, size};
    struct msghdr message = {.msg_name = (void *)to, .msg_namelen = to_size};
    WRITE_TO(&message, &part, 1, size, flags, PASS(sendto, fd, data, size, flags, to, to_size));
}

SYSTEM_HOOK(SYS_sendmsg, ssize_t, sendmsg, (fd, message, flags), int fd,
            const struct msghdr *message, int flags)
{
    if (!message_is_readable(message))
        return PASS(sendmsg, fd, message, flags);
    if (message_may_pass_descriptors(fd))
        message_sending(message);
    struct socket *socket = socket_for_write(fd);
    size_t size = WRITE_ANY_SIZE;
    if (!socket || (!raw && !message_size(message->msg_iov, message->msg_iovlen, &size)))
        return PASS(sendmsg, fd, message, flags);
    if (raw || !message->msg_iov ||
        ((message->msg_name || message->msg_controllen) && !socket_is_udp(socket)))
        return PASS_WRITE(PASS(sendmsg, fd, message, flags), flags, .size = size);
    WRITE_TO(message, message->msg_iov, message->msg_iovlen, size, flags,
             PASS(sendmsg, fd, message, flags));
}

SYSTEM_HOOK(SYS_sendmmsg, int, sendmmsg, (fd, messages, count, flags), int fd,
            struct mmsghdr *messages, unsigned count, int flags)
{
    message_sending_many(messages, count);
    int sent = -1;
    PASS_WRITE(message_bytes_sent(messages, sent = PASS(sendmmsg, fd, messages, count, flags)),
               flags, .size = WRITE_ANY_SIZE);
    return sent;
}
GLIBC_ALIAS(sendmmsg, __sendmmsg);

SYSTEM_HOOK(SYS_sendfile, ssize_t, sendfile, (fd, source, offset, size), int fd, int source,
            off_t *offset, size_t size)
{
    return PASS_WRITE(PASS(sendfile, fd, source, offset, size), .size = size, .is_file = true);
}
ALIAS(sendfile, sendfile64);

SYSTEM_HOOK(SYS_splice, ssize_t, splice, (source, from, fd, to, size, flags), int source,
            off_t *from, int fd, off_t *to, size_t size, unsigned flags)
{
    struct read_call input = {
        .fd = source, .flags = flags & SPLICE_F_NONBLOCK ? MSG_DONTWAIT : 0, .wants_bytes = size};
    return READ_CALL(&input, PASS_WRITE(PASS(splice, source, from, fd, to, size, flags),
                                        .size = size, .is_spliced = true));
}

/* The system call takes the offset in two halves. */
STAND_IN(pwritev2, kernel_call(SYS_pwritev2, a, b, c, d, 0, e));
BOTH_FORMS(SYS_pwritev2, ssize_t, pwritev2, (fd, parts, count, offset, flags), int fd,
           const struct iovec *parts, int count, off_t offset, int flags)
{
    bool may_wait = !((raw ? raw->with[5] : flags) & WRITE_WITHOUT_WAITING);
    return PASS_WRITE(PASS(pwritev2, fd, parts, count, offset, flags), may_wait ? 0 : MSG_DONTWAIT,
                      .size = WRITE_ANY_SIZE);
}
GLIBC_ALIAS(pwritev2, pwritev64v2);
