#include "calls/hold.h"

#include "calls/fast_paths.h"
#include "process/lifecycle.h"
#include "process/scheduling.h"
#include "socket/barrier.h"
#include "socket/table.h"
#include "socket/tcp.h"
#include "sys/clock.h"
#include "writer/writer.h"

#include <errno.h>

/* Asked only of a socket that is about to hold, so one that never does costs no system call. */
static bool admit(struct socket *socket)
{
    uint32_t epoch = PEEK(live_settings.epoch);
    if (socket->admitted == epoch)
        return !socket->excluded;
    int fd = socket->fd;
    if (!tcp_can_send(fd))
        return false;
    if (table_identity(fd) == IDENTITY_UNASKED)
        table_set_identity(fd, tcp_identity(fd));
    if (!table_endpoints(fd) && !PEEK(socket->holding))
        table_set_endpoints(fd, tcp_endpoints(fd));
    socket->admitted = epoch;
    socket->excluded = !live_settings_admits_ports(fd);
    if (socket->excluded)
        return false;
    if (!socket->has_plain_options && tcp_has_demoting_option(fd)) {
        socket_demote(socket, DEMOTION_OPTION);
        return false;
    }
    socket->nagle = tcp_has_nagle(fd);
    socket->program_corks = tcp_is_corked(fd);
    return true;
}

static void tell_policy(struct outgoing *write)
{
    struct socket *socket = write->socket;
    struct policy *policy = &socket->policy;
    bool after_read = PEEK(socket->was_read);
    if (after_read) {
        POKE(socket->was_read, false);
        POKE(socket->reply_turn, this_thread.turn);
    }
    /* A program that corks has its file share a packet already. */
    bool is_corked = socket->program_corks || socket->wrote_more;
    socket->wrote_more = write->flags & MSG_MORE;
    bool is_small = write->parts && write->size <= live_setting(SETTING_SMALL);
    /* Once a process has had a second thread, glibc takes its slower ways for good. */
    if (!socket->has_written && after_read && is_small && !writer_has_run() &&
        live_mode() != MODE_DELAY)
        policy_await_run(policy);
    write->seen = (struct policy_write){
        .mode = live_mode(),
        .small = is_small,
        .can_merge = write->parts || (write->is_file && !is_corked),
        .after_read = after_read,
        .reply = PEEK(socket->reply_turn) == this_thread.turn,
        .wake = this_thread.wake,
        .delay = live_setting(SETTING_DELAY),
        .now = policy_needs_time(policy, after_read) ? clock_now() : 0,
    };
    policy_note_write(policy, &write->seen);
    write->is_known_to_policy = socket->has_written = true;
    this_thread.times_waits |= write->seen.small && write->seen.now;

    /* If this thread ends its turn soon, the socket was wrongly taken for late. */
    if (write->seen.reply && policy_is_late(policy) &&
        policy->reply_writes + socket->queue.writes >= 1) {
        socket->replied_at = (uint32_t)(clock_now() / MICROSECOND);
        write->joins_replies = true;
    }
}

static uint32_t batch_write_limit(void)
{
    uint64_t limit = live_setting(SETTING_BATCH_WRITES);
    return limit ? (uint32_t)smaller(limit, POLICY_UNLIMITED) : POLICY_UNLIMITED;
}

/* The number of writes at which the batch leaves; 1 if this write is not to be held. */
static uint32_t write_limit(const struct outgoing *write)
{
    struct socket *socket = write->socket;
    if (!write->parts || !write->seen.small || write->size >= live_setting(SETTING_BATCH_BYTES) ||
        batch_write_limit() == 1 || atomic_load(&holding_bans) || write->must_go_direct ||
        socket->is_shut_down)
        return 1;
    /* Nagle only ever raises the limit, so this much is known without asking the kernel. */
    if (policy_write_limit(&socket->policy, &write->seen, true) == 1 ||
        !scheduling_allows_holding() || !admit(socket))
        return 1;
    uint32_t limit = policy_write_limit(&socket->policy, &write->seen, socket->nagle);
    return (uint32_t)smaller(limit, batch_write_limit());
}

static bool has_room(struct outgoing *write)
{
    struct socket *socket = write->socket;
    uint64_t needed = queue_length(&socket->queue) + write->size + SEND_OVERHEAD;
    /* Another process may have filled a shared socket since the last batch. */
    if (needed > socket->room || (!PEEK(socket->holding) && socket_is_shared(socket))) {
        int64_t room = tcp_room(socket->fd);
        write->room_is_untold = room == ROOM_UNTOLD;
        socket->room = write->room_is_untold ? 0 : (uint32_t)room;
    }
    return needed <= socket->room;
}

static void join_batch(struct outgoing *write, uint32_t limit)
{
    struct socket *socket = write->socket;
    if (!PEEK(socket->holding)) {
        flush_begin_batch(socket);
        socket_show_in(socket, GAUGE_SOCKETS_HOLDING);
        write->begins_batch = true;
    }
    if (write->seen.reply && !socket->holds_reply && write->seen.mode != MODE_MERGE)
        write->joins_replies = socket->holds_reply = true;

    uint64_t most_bytes = live_setting(SETTING_BATCH_BYTES);
    if (queue_length(&socket->queue) + socket->corked_bytes >= most_bytes ||
        socket->queue.writes >= batch_write_limit()) {
        write->refusal = flush_socket(socket, TRIGGER_BATCH);
    } else if (socket->queue.writes >= limit) {
        write->refusal = flush_socket(socket, TRIGGER_REPLY);
    } else if (!socket->holds_more && !socket->corked_bytes) {
        uint64_t most = smaller(most_bytes - 1, socket->room - SEND_OVERHEAD);
        socket->append_end = (uint32_t)smaller(socket->queue.start + most, socket->queue.capacity);
        socket->append_writes = limit - 1;
    }
}

static bool hold_in_queue(struct outgoing *write, uint32_t limit)
{
    struct socket *socket = write->socket;
    if (!has_room(write) ||
        !queue_reserve(&socket->queue, &this_thread.shard->arena, (uint32_t)write->size))
        return false;
    thread_copy_into(socket, write->parts, write->count);
    socket->holds_more = write->flags & MSG_MORE;
    socket->append_end = 0;
    write->taken = write->size;
    join_batch(write, limit);
    return true;
}

static bool hold_in_kernel(struct outgoing *write, uint32_t limit)
{
    struct socket *socket = write->socket;
    if (socket->program_corks || (write->flags & MSG_MORE) || write->count > FLUSH_MOST_PARTS ||
        socket->queue.writes + 1 >= limit)
        return false;
    write->taken = flush_corked(socket, write->parts, write->count);
    if (write->taken < write->size)
        return false;
    socket->queue.writes++;
    socket->corked_bytes += (uint32_t)write->size;
    join_batch(write, limit);
    return true;
}

/* A batch is all in the queue or all in the kernel, and MSG_MORE must not delay earlier bytes. */
static bool suits_batch(const struct outgoing *write)
{
    const struct socket *socket = write->socket;
    return (write->seen.mode == MODE_CORK) == (socket->corked_bytes > 0) &&
           (socket->holds_more || !(write->flags & MSG_MORE));
}

static void go_direct(struct outgoing *write, enum trigger trigger)
{
    struct socket *socket = write->socket;
    bool can_ride = write->parts && write->count <= FLUSH_MOST_PARTS && suits_batch(write);
    if (!PEEK(socket->holding)) {
        if ((write->seen.small || !socket->gauge) && socket_is_tcp(socket))
            socket_show_in(socket, GAUGE_SOCKETS_DIRECT);
    } else if (write->is_file && write->size && !socket->holds_more && !socket->program_corks) {
        write->refusal = flush_ahead_of_file(socket);
        write->must_push = true;
        return;
    } else if (can_ride && !write->taken && (socket->corked_bytes || !write->seen.small)) {
        write->taken = flush_with(socket, trigger, write->parts, write->count, write->flags);
        write->refusal = EAGAIN;
    } else {
        write->refusal = flush_socket(socket, trigger);
    }
    if (!PEEK(socket->holding) && !write->taken)
        policy_note_direct(&socket->policy, write->seen.reply);
}

/* No hook sees another process shut a socket down, or an io_uring close one. */
static bool has_changed_unseen(struct socket *socket)
{
    return (PEEK(holdings.has_ring) && flush_forget_if_stale(socket)) ||
           (socket_is_shared(socket) && !tcp_can_send(socket->fd));
}

enum hold_outcome hold_write(struct outgoing *write)
{
    struct socket *socket = write->socket;
    /* Before the settings, so that no bypass outlives those that opened it. */
    uint32_t epoch = atomic_load(&live_settings.epoch);
    bool is_plain = write->parts && !(write->flags & MSG_MORE) && !PEEK(socket->holding);
    uint8_t settled_writes = socket->settled_writes;
    socket->settled_writes = 0;
    write->bypass_key = 0;
    if (PEEK(socket->kind) != SOCKET_TCP || !live_setting(SETTING_ENABLED)) {
        if (is_plain)
            write->bypass_key = bypass_key(epoch, false, false);
        write->refusal = flush_socket(socket, TRIGGER_BARRIER);
        if (socket_is_tcp(socket))
            socket_show_in(socket, GAUGE_SOCKETS_DIRECT);
        return HOLD_DECIDED;
    }
    bool is_first_try = !write->is_known_to_policy;
    if (is_first_try)
        tell_policy(write);

    uint32_t limit = write_limit(write);
    if (limit == 1) {
        bool is_large = write->parts && !write->seen.small;
        go_direct(write, is_large ? TRIGGER_LARGE : TRIGGER_BARRIER);
        if (is_plain && is_first_try && policy_is_settled(&socket->policy, &write->seen))
            socket->settled_writes = (uint8_t)smaller(settled_writes + 1, BYPASS_AFTER_WRITES);
        if (socket->settled_writes == BYPASS_AFTER_WRITES)
            write->bypass_key = bypass_key(epoch, write->seen.after_read, write->seen.small);
        return HOLD_DECIDED;
    }
    if (!process_is_ready_to_hold())
        return HOLD_NEEDS_PROCESS;
    if (PEEK(socket->holding) && !suits_batch(write)) {
        write->refusal = flush_socket(socket, TRIGGER_BARRIER);
        if (write->refusal || PEEK(socket->kind) != SOCKET_TCP)
            return HOLD_DECIDED;
    }
    /* If the kernel cut this batch's flush, a direct write could land in the cut. */
    if (!PEEK(socket->holding) && atomic_load(&socket->direct_writes))
        return HOLD_AWAITS_DIRECT;
    socket->awaited_direct = false;
    if ((!PEEK(socket->holding) && has_changed_unseen(socket)) ||
        !(write->seen.mode == MODE_CORK ? hold_in_kernel : hold_in_queue)(write, limit))
        go_direct(write, TRIGGER_BATCH);
    return HOLD_DECIDED;
}
