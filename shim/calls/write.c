#include "calls/write.h"

#include "calls/descriptor.h"
#include "calls/fast_paths.h"
#include "calls/wait.h"
#include "process/code_check.h"
#include "process/handlers.h"
#include "process/lifecycle.h"
#include "socket/barrier.h"
#include "socket/table.h"
#include "socket/tcp.h"
#include "sys/clock.h"
#include "sys/real.h"
#include "writer/writer.h"

#include <errno.h>

/* A wait for a remainder looks up this often, for cancellation and for the writer's success. */
#define REMAINDER_WAIT_SLICE (20 * MILLISECOND)
/* Refusals by a socket that polls as writable, before a call that may not block gives up. */
#define REMAINDER_TRIES 16
/* Without this wait, threads that share a socket would keep each other direct for ever. */
#define DIRECT_WAITS 4
#define DIRECT_WAIT (10 * MICROSECOND)

enum step {
    STEP_TAKEN,
    STEP_DIRECT,
    STEP_DIRECT_DEMOTED,
    STEP_FAILED,
    STEP_PREPARE_PROCESS,
    STEP_AWAIT_DIRECT,
    STEP_AWAIT_REMAINDER,
};

struct remainder_wait {
    unsigned tries;
    bool may_block;
    uint64_t deadline;
};

REAL_SYMBOL(real_sendmsg, "sendmsg");

static void begin_direct(struct write_call *call)
{
    struct socket *socket = call->write.socket;
    uint64_t size = smaller(call->write.size - call->write.taken, UINT32_MAX);
    socket->room = (uint32_t)excess(socket->room, size + SEND_OVERHEAD);
    socket->append_end = 0;
    call->is_direct = true;
    call->outer = this_thread.writing;
    thread_begin_direct_write(socket);
}

static void end_direct(const struct write_call *call)
{
    thread_end_direct_write();
    this_thread.writing = call->outer;
}

/* A direct write that this thread itself has under way, or that blocks, would not end in time. */
static bool awaits_direct(struct write_call *call)
{
    struct socket *socket = call->write.socket;
    if (this_thread.writing.socket != socket && !socket->awaited_direct &&
        call->direct_waits++ < DIRECT_WAITS)
        return true;
    socket->awaited_direct = call->write.must_go_direct = true;
    hold_write(&call->write);
    return false;
}

static enum step next_step(struct write_call *call)
{
    struct outgoing *write = &call->write;
    struct socket *socket = write->socket;
    bool is_empty = write->parts && !write->size;
    /* Closed by another thread: the number may be another connection's by now. */
    if (call->has_awaited_remainder && !socket_use_is_current(call->use)) {
        call->result = libc_result(-EBADF);
        return STEP_FAILED;
    }
    if (socket->orphaned && !is_empty)
        descriptor_reset_orphan(socket);
    if (socket->stalled)
        write->refusal = flush_socket(socket, TRIGGER_RETRY);
    call->use = socket_use(socket);
    if (socket_is_tcp(socket) && !socket->stalled && !is_empty) {
        enum hold_outcome outcome = hold_write(write);
        if (outcome == HOLD_NEEDS_PROCESS)
            return STEP_PREPARE_PROCESS;
        if (outcome == HOLD_AWAITS_DIRECT && awaits_direct(call))
            return STEP_AWAIT_DIRECT;
    }

    if (write->taken) {
        if (write->taken < write->size) {
            begin_direct(call);
            /* The rest leaves by sendmsg, which the program's seccomp filter may not allow. */
            kernel_begin_calls();
        }
        return STEP_TAKEN;
    }
    if (!socket_is_tcp(socket))
        return STEP_DIRECT_DEMOTED;
    call->has_awaited_remainder = socket->stalled && !is_empty;
    if (call->has_awaited_remainder)
        return STEP_AWAIT_REMAINDER;

    int owed = socket->error;
    socket->error = 0;
    /* EPIPE is left to the kernel, which says it again and raises SIGPIPE where it is due. */
    if (owed && owed != EPIPE) {
        call->result = libc_result(-owed);
        return STEP_FAILED;
    }
    begin_direct(call);
    if (PEEK(socket->kind) == SOCKET_DEMOTED)
        return STEP_DIRECT_DEMOTED;
    if (write->bypass_key)
        bypass_open(socket, write->bypass_key);
    return STEP_DIRECT;
}

static bool may_block(const struct outgoing *write)
{
    return !(write->flags & MSG_DONTWAIT) && !tcp_is_nonblocking(write->socket->fd);
}

/* Blocks as the kernel would have. Returns 0 to try again, or the call's errno. */
static int await_remainder(const struct outgoing *write, struct remainder_wait *wait)
{
    int fd = write->socket->fd;
    if (!wait->tries++) {
        wait->may_block = may_block(write);
        uint64_t timeout = tcp_send_timeout(fd);
        wait->deadline = timeout == FOREVER ? FOREVER : clock_now() + timeout;
        if (wait->may_block)
            wait_before_sleep();
        signals_watch();
    }
    /* A poll that finds it full makes sure of an edge for the program's epoll. */
    if (!wait->may_block && !tcp_await_writable(fd, 0))
        return EAGAIN;
    if (!wait->may_block)
        return wait->tries > REMAINDER_TRIES ? write->refusal : 0;

    uint64_t left = excess(wait->deadline, clock_now());
    if (!left)
        return EAGAIN;
    if (tcp_await_writable(fd, smaller(left, REMAINDER_WAIT_SLICE)) &&
        wait->tries > REMAINDER_TRIES)
        kernel_sleep(MILLISECOND);
    bool interrupted =
        wait->deadline == FOREVER ? signals_arrived_without_restart() : signals_arrived();
    return interrupted ? EINTR : 0;
}

/* Sends what the kernel left of a write that began to leave under the lock. */
static size_t send_rest(struct write_call *call)
{
    const struct outgoing *write = &call->write;
    /* A signal ends a blocking write that has begun, with or without SA_RESTART. */
    if (signals_arrived() && may_block(write))
        return 0;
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
    if (thread_enter()) {
        COUNT(totals[TOTAL_SENDS], 1);
        COUNT(totals[TOTAL_SENT_BYTES], sent > 0 ? sent : 0);
        thread_leave();
    }
    /* The call returns its count, so the error is for the next one. */
    if (sent < 0 && error != EFAULT)
        descriptor_note_error(call->use, error, error == ECONNRESET || error == ETIMEDOUT);
    return sent > 0 ? (size_t)sent : 0;
}

static enum step take_step(struct write_call *call)
{
    struct outgoing *write = &call->write;
    barrier_refresh_settings();
    code_check_note_return();
    /* Outside a handler, a write that still counts as under way was cancelled or jumped out of. */
    if (UNLIKELY(this_thread.writing.socket) && !signals_in_handler())
        thread_end_direct_write();
    socket_lock(write->socket);
    enum step step = next_step(call);
    socket_unlock(write->socket);

    if (write->begins_batch)
        writer_notify();
    if (write->joins_replies)
        wait_note_reply(write->socket->fd);
    write->begins_batch = write->joins_replies = false;
    if (step == STEP_PREPARE_PROCESS)
        write->must_go_direct = !process_prepare_to_hold();
    if (step == STEP_AWAIT_DIRECT)
        kernel_sleep(DIRECT_WAIT);
    if (step == STEP_TAKEN)
        COUNT(totals[TOTAL_WRITES], 1);
    return step;
}

bool write_begin(struct write_call *call)
{
    struct outgoing *write = &call->write;
    if (!write->socket)
        return true;
    struct remainder_wait wait = {0};
    for (;;) {
        if (write->parts || wait.tries)
            pthread_testcancel();
        if (!wait.tries)
            signals_watch();
        if (!thread_enter())
            return true;
        enum step step = take_step(call);
        thread_leave();

        if (UNLIKELY(write->room_is_untold))
            process_retire(DEMOTION_KERNEL);

        int error = 0;
        switch (step) {
        case STEP_TAKEN:
            call->result = (ssize_t)write->taken;
            if (call->is_direct) {
                call->result += (ssize_t)send_rest(call);
                kernel_end_calls();
                end_direct(call);
            }
            PROBE_CAPTURE(write->socket->fd, call->result, write->seen.small);
            return false;
        case STEP_DIRECT_DEMOTED:
            barrier_before_signalling();
            return true;
        case STEP_DIRECT:
            return true;
        case STEP_FAILED:
            return false;
        case STEP_PREPARE_PROCESS:
        case STEP_AWAIT_DIRECT:
            break;
        case STEP_AWAIT_REMAINDER:
            error = await_remainder(write, &wait);
            break;
        }
        if (error) {
            call->result = libc_result(-error);
            return false;
        }
    }
}

ssize_t write_end(struct write_call *call, ssize_t result)
{
    if (!call->is_direct)
        return result;
    end_direct(call);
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
        descriptor_note_error(call->use, errno, false);
    return result;
}

struct write_call write_unholdable(int fd, size_t size, int flags)
{
    struct socket *socket = table_tcp_socket(fd);
    if (!socket)
        barrier_before_signalling();
    return (struct write_call){.write = {.socket = socket, .size = size, .flags = flags}};
}
