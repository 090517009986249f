#include "core/send.h"

#include "core/barrier.h"
#include "core/bypass.h"
#include "core/descriptor.h"
#include "core/inspect.h"
#include "core/signals.h"
#include "core/table.h"
#include "core/turn.h"
#include "core/writer.h"
#include "sys/clock.h"
#include "sys/real.h"

#include <errno.h>

/* A wait for a tail looks up this often, for cancellation and for the writer's success. */
#define TAIL_WAIT_SLICE (20 * MILLISECOND)
/* Refusals by a socket that polls as writable, before a call that may not block gives up. */
#define TAIL_TRIES 16

enum step {
    STEP_TAKEN,
    STEP_DIRECT,
    STEP_DIRECT_DEMOTED,
    STEP_BROKEN_PIPE,
    STEP_FAILED,
    STEP_START_WRITER,
    STEP_AWAIT_TAIL,
};

struct tail_wait {
    unsigned tries;
    bool may_block;
    uint64_t deadline;
};

REAL_SYMBOL(real_sendmsg, "sendmsg", NULL);

static void take_off(struct send_call *call)
{
    struct socket *socket = call->write.socket;
    call->in_flight = socket_flight_of(call->write.size - call->write.taken);
    socket->room = (uint32_t)excess(socket->room, call->in_flight);
    socket->append_end = 0;
    atomic_fetch_add(&socket->in_flight, call->in_flight);
}

static void land(const struct send_call *call)
{
    socket_land(call->write.socket, call->in_flight);
}

static enum step next_step(struct send_call *call)
{
    struct outgoing *write = &call->write;
    struct socket *socket = write->socket;
    bool is_empty = write->parts && !write->size;
    /* Closed by another thread: the number may be another connection's by now. */
    if (call->has_waited && call->generation != socket->generation) {
        call->result = libc_result(-EBADF);
        return STEP_FAILED;
    }
    if (socket->orphaned && !is_empty)
        descriptor_reset_orphan(socket);
    if (socket->stalled)
        write->refusal = flush_socket(socket, TRIGGER_RETRY);
    if (socket_is_tcp(socket) && !socket->stalled && !is_empty && !hold_write(write))
        return STEP_START_WRITER;

    if (write->taken) {
        if (write->taken < write->size)
            take_off(call);
        return STEP_TAKEN;
    }
    if (!socket_is_tcp(socket))
        return STEP_DIRECT_DEMOTED;
    if (socket->stalled && !is_empty) {
        call->has_waited = true;
        call->generation = socket->generation;
        return STEP_AWAIT_TAIL;
    }

    int owed = socket->error;
    socket->error = 0;
    /* EPIPE is left to the kernel, which says it again and raises SIGPIPE where it is due. */
    if (owed && owed != EPIPE) {
        call->result = libc_result(-owed);
        return STEP_FAILED;
    }
    take_off(call);
    if (socket->has_failed)
        return STEP_BROKEN_PIPE;
    if (PEEK(socket->kind) == SOCKET_DEMOTED)
        return STEP_DIRECT_DEMOTED;
    if (write->bypass_key)
        bypass_open(socket, write->bypass_key);
    return STEP_DIRECT;
}

static bool may_block(const struct outgoing *write)
{
    return !(write->flags & MSG_DONTWAIT) && !inspect_is_nonblocking(write->socket->fd);
}

/* Blocks as the kernel would have. Returns 0 to try again, or the call's errno. */
static int await_tail(const struct outgoing *write, struct tail_wait *wait)
{
    int fd = write->socket->fd;
    if (!wait->tries++) {
        wait->may_block = may_block(write);
        uint64_t timeout = inspect_send_timeout(fd);
        wait->deadline = timeout == FOREVER ? FOREVER : clock_now() + timeout;
        if (wait->may_block)
            turn_sleep();
        signals_watch();
    }
    /* A poll that finds it full makes sure of an edge for the program's epoll. */
    if (!wait->may_block && !inspect_await_writable(fd, 0))
        return EAGAIN;
    if (!wait->may_block)
        return wait->tries > TAIL_TRIES ? write->refusal : 0;

    uint64_t left = excess(wait->deadline, clock_now());
    if (!left)
        return EAGAIN;
    if (inspect_await_writable(fd, smaller(left, TAIL_WAIT_SLICE)) && wait->tries > TAIL_TRIES)
        kernel_sleep(MILLISECOND);
    bool interrupted =
        wait->deadline == FOREVER ? signals_arrived_without_restart() : signals_arrived();
    return interrupted ? EINTR : 0;
}

/* Sends what the kernel left of a write that began to leave under the lock. */
static size_t send_rest(struct send_call *call)
{
    const struct outgoing *write = &call->write;
    /* A signal ends a blocking write that has begun, with or without SA_RESTART. */
    if (signals_arrived() && may_block(write)) {
        land(call);
        return 0;
    }
    struct iovec rest[FLUSH_MOST_PARTS];
    struct msghdr message = {.msg_iov = rest};
    size_t skip = write->taken;
    for (size_t i = 0; i < write->count; i++) {
        size_t skipped = smaller(skip, write->parts[i].iov_len);
        skip -= skipped;
        rest[message.msg_iovlen++] = (struct iovec){(char *)write->parts[i].iov_base + skipped,
                                                    write->parts[i].iov_len - skipped};
    }
    int saved_errno = errno;
    __typeof__(&sendmsg) real = real_address(&real_sendmsg);
    ssize_t sent = real(write->socket->fd, &message, write->flags | MSG_NOSIGNAL);
    int error = errno;
    errno = saved_errno;
    land(call);
    if (thread_enter()) {
        COUNT(totals[TOTAL_SENDS], 1);
        COUNT(totals[TOTAL_SENT_BYTES], sent > 0 ? sent : 0);
        thread_leave();
    }
    /* The call returns its count, so the error is for the next one. */
    if (sent < 0 && error != EFAULT)
        descriptor_note_error(write->socket, error, true);
    return sent > 0 ? (size_t)sent : 0;
}

static enum step take_step(struct send_call *call)
{
    struct outgoing *write = &call->write;
    barrier_refresh_settings();
    socket_lock(write->socket);
    enum step step = next_step(call);
    socket_unlock(write->socket);

    if (write->begins_batch)
        writer_notify();
    if (write->joins_replies)
        turn_note_reply(write->socket->fd);
    write->begins_batch = write->joins_replies = false;
    if (step == STEP_START_WRITER)
        write->has_no_writer = !writer_start();
    if (step == STEP_TAKEN)
        COUNT(totals[TOTAL_WRITES], 1);
    return step;
}

bool send_begin(struct send_call *call)
{
    struct outgoing *write = &call->write;
    if (!write->socket)
        return true;
    struct tail_wait wait = {0};
    for (;;) {
        if (write->parts || wait.tries)
            pthread_testcancel();
        if (!wait.tries)
            signals_watch();
        if (!thread_enter())
            return true;
        enum step step = take_step(call);
        thread_leave();

        int error = 0;
        switch (step) {
        case STEP_TAKEN:
            call->result = (ssize_t)(write->taken + (call->in_flight ? send_rest(call) : 0));
            PROBE_CAPTURE(write->socket->fd, call->result, write->seen.small);
            return false;
        case STEP_BROKEN_PIPE:
            if (!(write->flags & MSG_NOSIGNAL) && signals_is_fatal(SIGPIPE))
                barrier_flush_held();
            return true;
        case STEP_DIRECT_DEMOTED:
            barrier_before_signalling();
            return true;
        case STEP_DIRECT:
            return true;
        case STEP_FAILED:
            return false;
        case STEP_START_WRITER:
            break;
        case STEP_AWAIT_TAIL:
            error = await_tail(write, &wait);
            break;
        }
        if (error) {
            call->result = libc_result(-error);
            return false;
        }
    }
}

ssize_t send_end(struct send_call *call, ssize_t result)
{
    if (!call->in_flight)
        return result;
    land(call);
    if (thread_enter()) {
        COUNT(totals[TOTAL_WRITES], 1);
        COUNT(totals[TOTAL_SENDS], 1);
        COUNT(totals[TOTAL_SENT_BYTES], result > 0 ? result : 0);
        thread_leave();
    }
    struct socket *socket = call->write.socket;
    if (result <= 0 && call->write.must_push && thread_enter_socket(socket)) {
        flush_push(socket);
        thread_leave_socket(socket);
    }
    if (result > 0)
        PROBE_CAPTURE(socket->fd, result, false);
    else if (result < 0)
        descriptor_note_error(socket, errno, false);
    return result;
}

struct send_call send_unholdable(int fd, size_t size, int flags)
{
    struct socket *socket = table_tcp_socket(fd);
    if (!socket)
        barrier_before_signalling();
    return (struct send_call){.write = {.socket = socket, .size = size, .flags = flags}};
}
