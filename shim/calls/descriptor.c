#include "calls/descriptor.h"

#include "process/lifecycle.h"
#include "socket/barrier.h"
#include "socket/table.h"
#include "socket/tcp.h"
#include "sys/clock.h"
#include "sys/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <unistd.h>

/* CLOSE_RANGE_UNSHARE, from linux/close_range.h. */
enum {
    RANGE_IN_OWN_TABLE = 2
};

static _Atomic bool is_tracking;

void descriptor_start_tracking(void)
{
    atomic_store(&is_tracking, true);
}

void descriptor_stop_tracking(enum demotion reason)
{
    atomic_store(&is_tracking, false);
    unsigned fd = 0;
    for (struct socket *socket; (socket = table_next(&fd)); socket_unlock(socket)) {
        socket_lock(socket);
        socket_demote(socket, reason);
        if (!socket->error)
            socket_forget(socket);
    }
}

static struct socket *enter_known(int fd)
{
    struct socket *socket = table_slot(fd);
    return socket && PEEK(socket->kind) != SOCKET_UNKNOWN && thread_enter_socket(socket) ? socket
                                                                                         : NULL;
}

/* A number that is still known when it is handed out was closed behind libc. */
int descriptor_opened(int fd)
{
    struct socket *socket = enter_known(fd);
    if (socket) {
        flush_drop(socket, DROP_UNSEEN_CLOSE);
        socket_close(socket);
        thread_leave_socket(socket);
    }
    return fd;
}

int descriptor_opened_pair(const int *ends, int result)
{
    if (result == 0) {
        descriptor_opened(ends[0]);
        descriptor_opened(ends[1]);
    }
    return result;
}

enum {
    IS_SHARED = 1,
    HAS_PLAIN_OPTIONS = 2,
};

static void adopt(int fd, enum socket_kind kind, int traits)
{
    descriptor_opened(fd);
    if (fd < 0 || !PEEK(is_tracking) || thread_is_busy())
        return;
    struct socket *socket = table_make_slot(fd);
    if (!socket || !thread_enter_socket(socket))
        return;
    /* Two threads may both find a listener unknown. */
    if (PEEK(socket->kind) == SOCKET_UNKNOWN)
        socket_adopt(socket, fd, kind);
    socket->has_plain_options = traits & HAS_PLAIN_OPTIONS;
    if (traits & IS_SHARED)
        socket_mark_shared(socket);
    /* libc writes to these by itself. */
    if (fd <= STDERR_FILENO)
        socket_demote(socket, DEMOTION_STDIO);
    thread_leave_socket(socket);
}

int descriptor_made_socket(int fd, int domain, int type, int protocol)
{
    if ((domain == AF_INET || domain == AF_INET6) && (!protocol || protocol == IPPROTO_TCP) &&
        (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM)
        adopt(fd, SOCKET_TCP, HAS_PLAIN_OPTIONS);
    else
        descriptor_opened(fd);
    return fd;
}

int descriptor_accepted(int fd, int listener)
{
    if (fd < 0 || !PEEK(is_tracking))
        return fd;
    struct socket *known = table_slot(listener);
    if (!known || PEEK(known->kind) == SOCKET_UNKNOWN)
        adopt(listener, tcp_is_socket(listener) ? SOCKET_DEMOTED : SOCKET_OTHER_LISTENER, 0);
    known = table_tcp_socket(listener);
    if (!known || !thread_enter_socket(known))
        return descriptor_opened(fd);
    /* A connection inherits its listener's options. */
    int traits = known->has_plain_options ? HAS_PLAIN_OPTIONS : 0;
    thread_leave_socket(known);
    adopt(fd, SOCKET_TCP, traits);
    return fd;
}

/* The alias is tracked, so that a copy which comes back from another process is recognised. */
int descriptor_duplicated(int fd, int original)
{
    if (fd == original)
        return fd;
    struct socket *socket = table_tcp_socket(original);
    if (!socket || fd < 0 || !thread_enter_socket(socket))
        return descriptor_opened(fd);
    int owed = socket->error;
    thread_leave_socket(socket);
    adopt(fd, SOCKET_DEMOTED, 0);
    /* Better reported under both names than a clean end under one. */
    if (owed && table_tcp_socket(fd))
        descriptor_note_error(socket_use(table_slot(fd)), owed, true);
    return fd;
}

/* Demotes the other names that this process has for the socket; true if there are any. */
static bool hand_over_aliases(int fd)
{
    uint64_t identity = tcp_identity(fd);
    bool found = false;
    for (int other = 0; other <= STDERR_FILENO; other++)
        found |= other != fd && tcp_identity(other) == identity;
    for (int other = 0; (other = table_find_identity(other, identity)) >= 0; other++) {
        struct socket *socket = enter_known(other);
        if (!socket)
            continue;
        if (table_identity(other) == IDENTITY_UNASKED)
            table_set_identity(other, tcp_identity(other));
        bool is_alias = other != fd && table_identity(other) == identity;
        thread_leave_socket(socket);
        if (is_alias)
            descriptor_hand_over(other, DEMOTION_ALIAS);
        found |= is_alias;
    }
    return found;
}

void descriptor_received(int fd)
{
    descriptor_opened(fd);
    if (!PEEK(is_tracking) || !tcp_is_socket(fd))
        return;
    /* Adopted first, so that two threads which receive the same socket find each other. */
    adopt(fd, SOCKET_TCP, IS_SHARED);
    if (hand_over_aliases(fd))
        descriptor_hand_over(fd, DEMOTION_ALIAS);
}

int descriptor_taken(int fd)
{
    descriptor_received(fd);
    descriptor_hand_over(fd, DEMOTION_PASSED);
    return fd;
}

static void flush_or_abandon(struct socket *socket, enum trigger trigger, uint64_t patience)
{
    if (PEEK(socket->holding) && !flush_patiently(socket, trigger, clock_now() + patience))
        flush_abandon(socket);
}

void descriptor_hand_over(int fd, enum demotion reason)
{
    struct socket *socket = enter_known(fd);
    if (!socket)
        return;
    if (socket->orphaned)
        descriptor_reset_orphan(socket);
    /* A flush would take the error from the kernel, where the socket's other users look. */
    if (PEEK(socket->holding) && !tcp_can_send(fd) && !flush_forget_if_stale(socket))
        flush_drop_unsendable(socket);
    flush_or_abandon(socket, TRIGGER_BARRIER, PATIENCE);
    socket_demote(socket, reason);
    socket->has_plain_options = false;
    thread_leave_socket(socket);
}

void descriptor_duplicating(int original)
{
    descriptor_hand_over(original, DEMOTION_ALIAS);
    flush_await_sends();
}

void descriptor_replacing(int original, int fd)
{
    if (fd == original)
        return;
    descriptor_hand_over(original, DEMOTION_ALIAS);
    /* With a bad original the call fails, and `fd` stays open. */
    if (!table_tcp_socket(fd) || KERNEL(SYS_fcntl, original, F_GETFD) >= 0)
        descriptor_closing(fd);
}

static void flush_last(struct socket *socket)
{
    bool was_holding = PEEK(socket->holding);
    flush_or_abandon(socket, TRIGGER_CLOSE, PATIENCE_AT_CLOSE);
    /* With unread input, close resets the connection and discards what Nagle kept back. */
    if (was_holding && socket->nagle)
        flush_push(socket);
}

void descriptor_closing(int fd)
{
    /* Closing a pipe tells its reader as much as writing to it. */
    if (!table_tcp_socket(fd))
        barrier_before_signalling();
    struct socket *socket = enter_known(fd);
    if (!socket)
        return;
    flush_last(socket);
    socket_close(socket);
    thread_leave_socket(socket);
}

void descriptor_closing_range(unsigned first, unsigned last, unsigned flags)
{
    if (flags & RANGE_IN_OWN_TABLE)
        process_resume(process_before_unshare(CLONE_FILES));
    /* Any other flag only marks the descriptors, or is refused. */
    if (flags & ~(unsigned)RANGE_IN_OWN_TABLE)
        return;
    barrier_before_signalling();
    for (unsigned next = first; table_next(&next) && next - 1 <= last;)
        descriptor_closing((int)next - 1);
}

void descriptor_shutting_down(int fd, int how)
{
    if (!table_tcp_socket(fd))
        barrier_before_signalling();
    struct socket *socket = enter_known(fd);
    if (!socket)
        return;
    if (how == SHUT_WR || how == SHUT_RDWR) {
        if (socket->orphaned)
            descriptor_reset_orphan(socket);
        flush_last(socket);
        /* From now, or another thread's write could be held just before the real call. */
        socket->is_shut_down = true;
    } else {
        flush_socket(socket, TRIGGER_BARRIER);
    }
    thread_leave_socket(socket);
}

void descriptor_note_error(struct socket_use use, int error, bool is_owed)
{
    struct socket *socket = use.socket;
    if (error == EAGAIN || error == EINTR || !socket || !thread_enter_socket(socket))
        return;
    if (socket_use_is_current(use)) {
        /* The next write asks the kernel whether the socket can still send. */
        socket->admitted = socket->append_end = 0;
        if (is_owed)
            socket->error = (int16_t)error;
    }
    thread_leave_socket(socket);
}

int descriptor_take_error(struct socket_use use, int except)
{
    struct socket *socket = use.socket;
    if (!thread_enter_socket(socket))
        return 0;
    int error = socket->error == except || !socket_use_is_current(use) ? 0 : socket->error;
    if (error)
        socket->error = 0;
    thread_leave_socket(socket);
    return error;
}

void descriptor_reset_orphan(struct socket *socket)
{
    socket->orphaned = false;
    tcp_reset_connection(socket->fd);
    socket_demote(socket, DEMOTION_ERROR);
}
