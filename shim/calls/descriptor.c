#include "calls/descriptor.h"

#include "process/lifecycle.h"
#include "socket/barrier.h"
#include "socket/epoll_set.h"
#include "socket/identity.h"
#include "socket/table.h"
#include "socket/tcp.h"
#include "sys/clock.h"
#include "sys/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

static void forget_other_uses(int fd)
{
    table_set_other_listener(fd, false);
    epoll_set_give_up(fd);
    epoll_set_forget(fd);
}

/* A number that still has a socket when it is handed out was closed without libc. */
int descriptor_opened(int fd)
{
    forget_other_uses(fd);
    struct socket *socket = table_enter(fd);
    if (socket) {
        flush_drop(socket, DROP_UNSEEN_CLOSE);
        table_close(fd, socket);
        socket_leave(socket);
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
    IS_DIRECT = 2,
    HAS_PLAIN_OPTIONS = 4,
    CLOSES_ON_EXEC = 8,
};

static int facts_of(int socket_flags)
{
    return socket_flags & SOCK_CLOEXEC ? CLOSES_ON_EXEC : 0;
}

static bool is_lent(int fd)
{
    return atomic_load(&TABLE_ENTRY(are_lent, fd));
}

static void adopt(int fd, int facts)
{
    struct socket *socket = table_open(descriptor_opened(fd), &tcp_protocol, facts & IS_DIRECT);
    if (!socket)
        return;
    socket_set_trait(socket, TRAIT_PLAIN_OPTIONS, facts & HAS_PLAIN_OPTIONS);
    socket_set_trait(socket, TRAIT_CLOSES_ON_EXEC, (facts & CLOSES_ON_EXEC) && !is_lent(fd));
    if (facts & IS_SHARED)
        socket_mark_shared(socket);
    /* libc writes to these by itself. */
    if (fd <= STDERR_FILENO)
        socket_demote(socket, DEMOTION_STDIO);
    socket_leave(socket);
}

int descriptor_made_socket(int fd, int domain, int type, int protocol)
{
    if ((domain == AF_INET || domain == AF_INET6) && (!protocol || protocol == IPPROTO_TCP) &&
        (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM)
        adopt(fd, HAS_PLAIN_OPTIONS | facts_of(type));
    else
        descriptor_opened(fd);
    return fd;
}

int descriptor_accepted(int fd, int listener, int flags)
{
    if (fd < 0 || !table_is_started())
        return fd;
    if (!table_socket(listener) && !table_is_other_listener(listener)) {
        if (tcp_is_socket(listener))
            adopt(listener, IS_DIRECT);
        else
            table_set_other_listener(listener, true);
    }
    struct socket *known = table_enter(listener);
    if (!known)
        return descriptor_opened(fd);
    /* A connection inherits its listener's options. */
    int facts = socket_has(known, TRAIT_PLAIN_OPTIONS) ? HAS_PLAIN_OPTIONS : 0;
    socket_leave(known);
    adopt(fd, facts | facts_of(flags));
    return fd;
}

int descriptor_duplicated(int fd, int original)
{
    struct socket *socket =
        fd == original || descriptor_opened(fd) < 0 ? NULL : table_enter(original);
    if (!socket)
        return fd;
    /* If it has not been demoted, another thread has given the number to another socket since. */
    if (socket_is_direct(socket))
        table_point(fd, socket);
    socket_leave(socket);
    return fd;
}

/* Demotes the other names that this process has for the socket; true if there are any. */
static bool hand_over_aliases(int fd)
{
    uint64_t identity = inspect_identity(fd);
    bool found = false;
    for (int other = 0; other <= STDERR_FILENO; other++)
        found |= other != fd && inspect_identity(other) == identity;
    unsigned at = 0;
    for (int other; (other = table_next_descriptor(&at, identity)) >= 0;) {
        struct socket *socket = table_enter(other);
        if (!socket)
            continue;
        bool is_alias = identity_of(other) == identity && other != fd;
        socket_leave(socket);
        if (is_alias)
            descriptor_hand_over(other, DEMOTION_ALIAS);
        found |= is_alias;
    }
    return found;
}

void descriptor_received(int fd)
{
    descriptor_opened(fd);
    if (!table_is_started() || !tcp_is_socket(fd))
        return;
    /* Adopted first, so that two threads which receive the same socket find each other. */
    adopt(fd, IS_SHARED);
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
    if (socket_holds(socket) && !flush_patiently(socket, trigger, clock_now() + patience))
        flush_abandon(socket);
}

/* A vfork child cannot enter the shim, so it leaves word for its parent. */
static void note_in_vfork_child(int fd)
{
    if (PEEK(this_thread.place) == THREAD_IN_VFORK_CHILD && (table_socket(fd) || epoll_set_of(fd)))
        this_thread.child_keeps_descriptors = true;
}

void descriptor_set_close_on_exec(int fd, bool is_so)
{
    if (!is_so)
        note_in_vfork_child(fd);
    struct socket *socket = table_enter(fd);
    if (!socket)
        return;
    /* Under a ban, another thread may have started a child that has it. */
    socket_set_close_on_exec(socket, is_so && !is_lent(fd) && !atomic_load(&holdings.bans));
    socket_leave(socket);
}

void descriptor_lending(int fd)
{
    table_note_lent(fd);
    epoll_set_give_up(fd);
    descriptor_set_close_on_exec(fd, false);
}

void descriptor_hand_over(int fd, enum demotion reason)
{
    note_in_vfork_child(fd);
    epoll_set_give_up(fd);
    struct socket *socket = table_enter(fd);
    if (!socket)
        return;
    descriptor_keep_parent_in_order(socket);
    /* A flush would take the error from the kernel, where the socket's other users look. */
    if (socket_holds(socket) && !socket->protocol->can_send(fd) && !flush_close_if_stale(socket))
        flush_drop_unsendable(socket);
    flush_or_abandon(socket, TRIGGER_BARRIER, PATIENCE);
    socket_demote(socket, reason);
    socket_set_trait(socket, TRAIT_PLAIN_OPTIONS, false);
    socket_leave(socket);
}

void descriptor_duplicating(int original)
{
    descriptor_hand_over(original, DEMOTION_ALIAS);
    identity_await_sends();
}

void descriptor_replacing(int original, int fd)
{
    if (fd == original)
        return;
    descriptor_hand_over(original, DEMOTION_ALIAS);
    /* With a bad original the call fails, and `fd` stays open. */
    if (!table_socket(fd) || KERNEL(SYS_fcntl, original, F_GETFD) >= 0)
        descriptor_closing(fd);
}

static void flush_last(struct socket *socket)
{
    bool was_holding = socket_holds(socket);
    flush_or_abandon(socket, TRIGGER_CLOSE, PATIENCE_AT_CLOSE);
    /* With unread input, close resets the connection and discards what Nagle kept back. */
    if (was_holding && socket_has(socket, TRAIT_NAGLE))
        flush_push(socket);
}

/* Closing a pipe tells its reader as much as writing to it. */
static struct socket *enter_to_end(int fd)
{
    if (!table_socket(fd))
        barrier_before_signalling();
    return table_enter(fd);
}

void descriptor_closing(int fd)
{
    forget_other_uses(fd);
    struct socket *socket = enter_to_end(fd);
    if (!socket)
        return;
    flush_last(socket);
    table_close(fd, socket);
    socket_leave(socket);
}

void descriptor_closing_range(unsigned first, unsigned last, unsigned flags)
{
    if (flags & RANGE_IN_OWN_TABLE)
        process_retire(DEMOTION_PROCESS);
    /* Any other flag only marks the descriptors, or is refused. */
    if (flags & ~(unsigned)RANGE_IN_OWN_TABLE)
        return;
    barrier_before_signalling();
    epoll_sets_give_up_range(first, last);
    for (int fd; (fd = table_next_descriptor(&first, 0)) >= 0 && (unsigned)fd <= last;)
        descriptor_closing(fd);
}

void descriptor_shutting_down(int fd, int how)
{
    struct socket *socket = enter_to_end(fd);
    if (!socket)
        return;
    if (how == SHUT_WR || how == SHUT_RDWR) {
        descriptor_keep_parent_in_order(socket);
        flush_last(socket);
        /* From now, or another thread's write could be held just before the real call. */
        socket_set_permission(socket, SOCKET_SHUT_DOWN);
    } else {
        flush_socket(socket, TRIGGER_BARRIER);
    }
    socket_leave(socket);
}

void descriptor_note_error(struct socket_use use, int error, bool is_owed)
{
    struct socket *socket = use.socket;
    if (error == EAGAIN || error == EINTR || !socket_enter(socket))
        return;
    if (socket_use_is_current(use)) {
        /* The next write asks the kernel whether the socket can still send. */
        if (PEEK(socket->permission) != SOCKET_SHUT_DOWN)
            socket_set_permission(socket, SOCKET_UNCHECKED);
        if (is_owed)
            socket_owe_error(socket, error);
    }
    socket_leave(socket);
}

int descriptor_take_error(struct socket_use use, int except)
{
    struct socket *socket = use.socket;
    if (!socket_enter(socket))
        return 0;
    int error = socket_use_is_current(use) ? socket_take_error(socket, except) : 0;
    socket_leave(socket);
    return error;
}

void descriptor_keep_parent_in_order(struct socket *socket)
{
    if (LIKELY(!socket_has(socket, TRAIT_PARENT_HAS_BYTES)))
        return;
    socket_set_trait(socket, TRAIT_PARENT_HAS_BYTES, false);
    socket->protocol->reset(socket->fd);
    socket_demote(socket, DEMOTION_ERROR);
}
