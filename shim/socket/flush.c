#include "socket/flush.h"

#include "socket/table.h"
#include "socket/tcp.h"
#include "sys/clock.h"
#include "sys/log.h"
#include "sys/probes.h"
#include "sys/thread.h"
#include "writer/writer.h"

#include <errno.h>
#include <fcntl.h>

#define RETRY_PAUSE (250 * MICROSECOND)
/* Even past the deadline, which one preemption can use up. */
#define FEWEST_TRIES 16
/* Sends in which to finish a write that the kernel has cut. */
#define MOST_PIECES 64

struct holdings holdings;

/* What one flush set out to send, and how it went. */
struct attempt {
    uint32_t bytes;
    uint32_t writes;
    uint32_t sends;
    size_t sent;
    bool precedes_file;
    int error;
};

void flush_begin_batch(struct socket *socket)
{
    socket->holds_shared = socket_is_shared(socket);
    if (socket->holds_shared)
        atomic_fetch_add(&holdings.shared_sockets, 1);
    POKE(socket->holding, true);
    ready_add(&this_thread.shard->lists[socket->holds_shared ? LIST_SHARED : LIST_PRIVATE], socket,
              clock_now());
}

static void end_batch(struct socket *socket)
{
    ready_remove(socket);
    if (socket->stalled)
        atomic_fetch_sub(&holdings.refused_sockets, 1);
    if (socket->holds_shared)
        atomic_fetch_sub(&holdings.shared_sockets, 1);
    socket->append_end = socket->corked_bytes = socket->queue.writes = 0;
    socket->stalled = socket->awaited = socket->holds_reply = socket->holds_more = false;
    /* Release: a barrier that finds this false, without the lock, comes after the send. */
    atomic_store_explicit(&socket->holding, false, memory_order_release);
}

void flush_drop(struct socket *socket, enum drop reason)
{
    if (!PEEK(socket->holding))
        return;
    COUNT(dropped_bytes[reason], queue_length(&socket->queue));
    log_socket(socket->fd, "dropped held bytes: ", drop_table[reason].help);
    queue_consume(&socket->queue, queue_length(&socket->queue));
    end_batch(socket);
}

void flush_abandon(struct socket *socket)
{
    tcp_reset_connection(socket->fd);
    flush_drop(socket, DROP_TIMEOUT);
    socket_demote(socket, DEMOTION_ERROR);
}

void flush_drop_unsendable(struct socket *socket)
{
    /* Later bytes must not arrive after the gap, and nobody must wait for an answer to these. */
    if (queue_length(&socket->queue) && tcp_is_alive(socket->fd))
        tcp_reset_connection(socket->fd);
    flush_drop(socket, DROP_ERROR);
}

void flush_fail(struct socket *socket, int error)
{
    if (error == ENOTSOCK || error == EBADF) {
        flush_drop(socket, DROP_UNSEEN_CLOSE);
        socket_close(socket);
        return;
    }
    flush_drop_unsendable(socket);
    socket->error = (int16_t)error;
    socket_demote(socket, DEMOTION_ERROR);
}

void flush_push(struct socket *socket)
{
    if (!socket_is_tcp(socket))
        return;
    /* Another process may have changed it. */
    if (socket_is_shared(socket))
        socket->nagle = tcp_has_nagle(socket->fd);
    tcp_push(socket->fd, socket->nagle);
}

static bool is_transient(int error)
{
    return error == EAGAIN || error == ENOBUFS || error == ENOMEM;
}

static bool is_callers_fault(int error)
{
    return error == EFAULT || error == EINVAL;
}

/*
 * Goes on after a short send, so that a refusal is always the kernel's own last word. A write that
 * rides along and is cut is finished too, while the socket is writable: once the lock is free,
 * another thread's write could land in the cut.
 */
static void send_parts(int fd, struct iovec *parts, size_t count, int flags,
                       struct attempt *attempt)
{
    for (int pieces = 0; count;) {
        bool is_in_cut = attempt->sent > attempt->bytes;
        if (is_in_cut && (++pieces > MOST_PIECES || !tcp_await_writable(fd, 0)))
            return;
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
        long result = kernel_sendmsg(fd, &message, flags | MSG_DONTWAIT | MSG_NOSIGNAL);
        if (result == -EINTR)
            continue;
        attempt->sends++;
        if (is_in_cut && is_transient((int)-result))
            continue;
        if (result <= 0) {
            attempt->error = result ? (int)-result : EAGAIN;
            return;
        }
        attempt->sent += (size_t)result;
        size_t left = (size_t)result;
        for (; count && left >= parts->iov_len; count--)
            left -= parts++->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
    }
}

/*
 * Closed behind libc, the number may be another connection's by now. One that CRIU restored is
 * a new socket too, but has the addresses and ports of the old.
 */
static bool is_stale(const struct socket *socket)
{
    int fd = socket->fd;
    uint64_t identity = tcp_identity(fd);
    if (LIKELY(identity == table_identity(fd)))
        return false;
    if (!table_endpoints(fd) || tcp_endpoints(fd) != table_endpoints(fd) || !tcp_is_socket(fd))
        return true;
    table_set_identity(fd, identity);
    return false;
}

bool flush_forget_if_stale(struct socket *socket)
{
    if (!is_stale(socket))
        return false;
    flush_fail(socket, EBADF);
    return true;
}

/* A shard's mark is free unless threads share the shard; then any other shard's will do. */
static _Atomic int *mark_send(int fd)
{
    for (unsigned i = (unsigned)(this_thread.shard - shards);;
         i = (i + 1) % atomic_load(&shard_end)) {
        int none = 0;
        if (atomic_compare_exchange_strong(&shards[i].sending, &none,
                                           this_thread.is_writer ? ~fd : fd + 1))
            return &shards[i].sending;
        if (i == 0)
            kernel_sleep(MICROSECOND);
    }
}

void flush_await_sends(void)
{
    for (unsigned i = 0; i < atomic_load(&shard_end); i++) {
        int mark = atomic_load(&shards[i].sending);
        /* Busy threads send all the time, and waiting for each would slow a server that accepts. */
        if (!mark || (mark > 0 && KERNEL(SYS_fcntl, mark - 1, F_GETFD) >= 0))
            continue;
        struct socket *socket = table_slot(mark > 0 ? mark - 1 : ~mark);
        if (thread_enter_socket(socket))
            thread_leave_socket(socket);
    }
}

static void send_checked(const struct socket *socket, struct iovec *parts, size_t count, int flags,
                         struct attempt *attempt)
{
    _Atomic int *mark = mark_send(socket->fd);
    if (is_stale(socket))
        attempt->error = EBADF;
    else
        send_parts(socket->fd, parts, count, flags, attempt);
    /* Release: whoever finds the mark gone comes after the send. */
    atomic_store_explicit(mark, 0, memory_order_release);
}

static void record_flush(struct socket *socket, enum trigger trigger, uint32_t bytes,
                         uint32_t writes, bool with_rider)
{
    uint64_t held_for = excess(clock_now(), socket->held_since);
    PROBE_FLUSH(socket->fd, bytes, writes + with_rider, trigger, held_for);
    COUNT(flushes[trigger], 1);
    COUNT(totals[TOTAL_HELD_WRITES], writes);
    COUNT(hold_buckets[hold_bucket(held_for)], 1);
    COUNT(hold_nanoseconds, held_for);
    policy_note_flush(&socket->policy, writes + with_rider, socket->holds_reply, trigger);
    socket->queue.writes -= writes;
}

static void stall(struct socket *socket)
{
    if (!socket->stalled) {
        atomic_fetch_add(&holdings.refused_sockets, 1);
        COUNT(totals[TOTAL_TAILS], 1);
        writer_wake();
    }
    socket->stalled = true;
    socket->room = 0;
    ready_add(&holdings.refused, socket, socket->held_since);
}

/* Under Nagle, the rest of a reply would wait for the peer's delayed ACK of its start. */
static bool ends_split_reply(const struct socket *socket, enum trigger trigger)
{
    return socket->holds_reply && socket->policy.reply_writes && socket->nagle &&
           !socket->program_corks && !socket->holds_more && trigger != TRIGGER_BATCH &&
           trigger != TRIGGER_LARGE;
}

static int conclude(struct socket *socket, enum trigger trigger, const struct attempt *attempt)
{
    COUNT(totals[TOTAL_SENDS], attempt->sends);
    if (attempt->error == EBADF) {
        flush_fail(socket, EBADF);
        return 0;
    }
    if (ends_split_reply(socket, trigger))
        flush_push(socket);
    if (!socket->stalled)
        record_flush(socket, trigger, attempt->bytes + socket->corked_bytes, attempt->writes,
                     attempt->sent > attempt->bytes || attempt->precedes_file);
    else if (attempt->sent >= attempt->bytes)
        COUNT(flushes[TRIGGER_RETRY], 1);

    COUNT(totals[TOTAL_SENT_BYTES], attempt->sent);
    socket->room = (uint32_t)excess(socket->room, attempt->sent + SEND_OVERHEAD);
    socket->append_end = 0;
    queue_consume(&socket->queue, (uint32_t)smaller(attempt->sent, attempt->bytes));

    if (attempt->error && !is_transient(attempt->error)) {
        flush_fail(socket, attempt->error);
    } else if (!queue_length(&socket->queue)) {
        end_batch(socket);
    } else if (attempt->error) {
        stall(socket);
        return attempt->error;
    } else {
        /* Appended during a background send: the next batch. */
        ready_add(socket->list, socket, clock_now());
    }
    return 0;
}

static struct attempt attempt_for(const struct socket *socket)
{
    const struct queue *queue = &socket->queue;
    memory_prefetch_next(queue->block, queue->capacity, queue->end);
    return (struct attempt){.bytes = queue_length(queue), .writes = queue->writes};
}

static int more_flag(const struct socket *socket)
{
    return socket->holds_more ? MSG_MORE : 0;
}

int flush_socket(struct socket *socket, enum trigger trigger)
{
    if (!PEEK(socket->holding) || (socket->corked_bytes && flush_forget_if_stale(socket)))
        return 0;
    if (socket->corked_bytes) {
        flush_push(socket);
        record_flush(socket, trigger, socket->corked_bytes, socket->queue.writes, false);
        end_batch(socket);
        return 0;
    }
    struct attempt attempt = attempt_for(socket);
    struct iovec held = queue_bytes(&socket->queue);
    send_checked(socket, &held, 1, more_flag(socket), &attempt);
    return conclude(socket, trigger, &attempt);
}

static void send_unlocked(struct socket *socket, enum trigger trigger)
{
    struct attempt attempt = attempt_for(socket);
    struct iovec held = queue_bytes(&socket->queue);
    int flags = more_flag(socket);
    socket->lent = true;
    lock_release(&socket->lock);
    send_checked(socket, &held, 1, flags, &attempt);
    lock_take(&socket->lock);
    socket->lent = false;
    conclude(socket, trigger, &attempt);
}

void flush_in_background(struct socket *socket, enum trigger trigger)
{
    lock_take(&socket->send_lock);
    lock_take(&socket->lock);
    /* Bytes appended meanwhile get a new ticket, which the barrier for shared sockets would miss.
     */
    if (PEEK(socket->holding) && !socket->corked_bytes && !socket->holds_shared)
        send_unlocked(socket, trigger);
    else
        flush_socket(socket, trigger);
    lock_release(&socket->lock);
    lock_release(&socket->send_lock);
}

size_t flush_with(struct socket *socket, enum trigger trigger, const struct iovec *parts,
                  size_t count, int flags)
{
    struct attempt attempt = attempt_for(socket);
    struct iovec all[1 + FLUSH_MOST_PARTS];
    all[0] = queue_bytes(&socket->queue);
    memcpy(all + 1, parts, count * sizeof *parts);
    send_checked(socket, all, 1 + count, flags & MSG_MORE, &attempt);
    /* The rider's own fault must not take the held bytes with it. */
    if (is_callers_fault(attempt.error)) {
        attempt.error = 0;
        size_t left = excess(attempt.bytes, attempt.sent);
        if (left) {
            all[0] = (struct iovec){socket->queue.block.data + socket->queue.end - left, left};
            send_checked(socket, all, 1, more_flag(socket), &attempt);
        }
    }
    if (socket->corked_bytes && !attempt.sent)
        flush_push(socket);
    conclude(socket, trigger, &attempt);
    return excess(attempt.sent, attempt.bytes);
}

int flush_ahead_of_file(struct socket *socket)
{
    struct attempt attempt = attempt_for(socket);
    struct iovec held = queue_bytes(&socket->queue);
    attempt.precedes_file = true;
    send_checked(socket, &held, held.iov_len ? 1 : 0, MSG_MORE, &attempt);
    return conclude(socket, TRIGGER_LARGE, &attempt);
}

size_t flush_corked(struct socket *socket, const struct iovec *parts, size_t count)
{
    struct attempt attempt = {0};
    struct iovec copy[FLUSH_MOST_PARTS];
    memcpy(copy, parts, count * sizeof *parts);
    send_parts(socket->fd, copy, count, MSG_MORE, &attempt);
    COUNT(totals[TOTAL_SENDS], attempt.sends);
    COUNT(totals[TOTAL_SENT_BYTES], attempt.sent);
    socket->room = 0;
    if (attempt.error && !is_transient(attempt.error) && !is_callers_fault(attempt.error))
        flush_fail(socket, attempt.error);
    return attempt.sent;
}

bool flush_forcefully(struct socket *socket, enum trigger trigger)
{
    if (!flush_socket(socket, trigger))
        return true;
    int limit = tcp_lift_limits(socket->fd, queue_length(&socket->queue));
    flush_socket(socket, trigger);
    if (socket_is_tcp(socket))
        tcp_restore_limits(socket->fd, limit);
    return !PEEK(socket->holding);
}

bool flush_patiently(struct socket *socket, enum trigger trigger, uint64_t deadline)
{
    for (int tries = 1; !flush_forcefully(socket, trigger); tries++) {
        if (clock_now() < deadline && !atomic_load(&holdings.is_dying)) {
            socket_unlock(socket);
            kernel_sleep(RETRY_PAUSE);
            socket_lock(socket);
        } else if (tries >= FEWEST_TRIES) {
            return false;
        }
    }
    return true;
}

bool flush_at_death(struct socket *socket, bool gives_up)
{
    int fd = socket->fd;
    struct queue *queue = &socket->queue;
    socket->append_end = 0;
    if (!PEEK(socket->holding) || is_stale(socket))
        return true;
    for (int tries = 0; tries < 2 && queue_length(queue); tries++) {
        if (tries)
            tcp_lift_limits(fd, queue_length(queue));
        struct attempt attempt = {.bytes = queue_length(queue)};
        struct iovec held = queue_bytes(queue);
        send_parts(fd, &held, 1, 0, &attempt);
        queue->start += (uint32_t)attempt.sent;
        if (attempt.error && !is_transient(attempt.error))
            return true;
    }
    tcp_push(fd, socket->nagle);
    if (queue_length(queue) && gives_up)
        tcp_reset_connection(fd);
    return !queue_length(queue);
}
