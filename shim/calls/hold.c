#include "calls/hold.h"

#include "calls/fast_paths.h"
#include "calls/wait.h"
#include "process/lifecycle.h"
#include "socket/flush.h"
#include "socket/identity.h"
#include "socket/tcp.h"
#include "sys/clock.h"
#include "writer/writer.h"

static void show_to_policy(struct outgoing *write, struct policy_write *seen)
{
    struct socket *socket = write->socket;
    struct policy *policy = &socket->policy;
    bool after_read = PEEK(socket->was_read);
    if (after_read)
        socket_begin_reply(socket);
    *seen = (struct policy_write){
        .size = write->size,
        .count = write->count,
        .can_be_held = write->parts,
        .is_file = write->is_file,
        .has_more = write->flags & MSG_MORE,
        .after_read = after_read,
        .reply = PEEK(socket->reply_turn) == this_thread.turn,
        .wake = this_thread.wake,
        .now = policy_needs_time(policy, after_read) ? clock_now() : 0,
        .mode = live_mode(),
        .delay = live_setting(SETTING_DELAY),
        .small_size = (uint32_t)live_setting(SETTING_SMALL),
        .batch_bytes = (uint32_t)live_setting(SETTING_BATCH_BYTES),
        .batch_writes = (uint32_t)live_setting(SETTING_BATCH_WRITES),
    };
    policy_see_write(policy, seen, socket_batch(socket), writer_has_run());
    write->is_seen = true;
    this_turn.times_waits |= seen->small && seen->now;
    if (policy_may_be_wrongly_late(policy, seen, socket->queue.writes)) {
        policy_note_late_reply(policy, clock_now());
        write->joins_replies = true;
    }
}

/* Asked only of a socket that is about to hold, so one that never does costs no system call. */
static bool is_allowed(struct socket *socket)
{
    int fd = socket->fd;
    uint32_t epoch = PEEK(live_settings.epoch);
    enum permission permission = PEEK(socket->permission);
    if (permission == SOCKET_SHUT_DOWN)
        return false;
    if (permission != SOCKET_UNCHECKED && socket->checked_epoch == epoch)
        return permission == SOCKET_ALLOWED;
    if (!socket->protocol->can_send(fd))
        return false;
    identity_of(fd);
    if (!socket_holds(socket))
        identity_note_endpoints(fd);
    socket_note_check(socket, epoch, live_settings_admit(fd, tcp_ports));
    if (PEEK(socket->permission) == SOCKET_EXCLUDED)
        return false;
    if (!socket_has(socket, TRAIT_PLAIN_OPTIONS) && tcp_has_demoting_option(fd)) {
        socket_demote(socket, DEMOTION_OPTION);
        return false;
    }
    socket_set_trait(socket, TRAIT_NAGLE, tcp_has_nagle(fd));
    socket_set_trait(socket, TRAIT_PROGRAM_CORKS, tcp_is_corked(fd));
    return true;
}

/* The number of writes at which the batch leaves; 1 if this write is not to be held. */
static uint32_t write_limit(const struct outgoing *write, const struct policy_write *seen)
{
    struct socket *socket = write->socket;
    /* The policy is asked first as if under Nagle, which is known only once the socket is checked.
     */
    if (write->must_go_direct || policy_hold_limit(&socket->policy, seen, true) == 1 ||
        atomic_load(&holdings.bans) || !scheduling_allows_holding() || !is_allowed(socket))
        return 1;
    return policy_hold_limit(&socket->policy, seen, socket_has(socket, TRAIT_NAGLE));
}

/* No hook sees another process shut a socket down, or an io_uring close one. */
static bool has_changed_unseen(struct socket *socket)
{
    return (PEEK(holdings.has_ring) && flush_close_if_stale(socket)) ||
           (socket_is_shared(socket) && !socket->protocol->can_send(socket->fd));
}

static bool has_room(struct outgoing *write)
{
    struct socket *socket = write->socket;
    uint64_t needed = queue_length(&socket->queue) + write->size + SEND_OVERHEAD;
    /* Another process may have filled a shared socket since the last batch. */
    if (needed > socket->room || (!socket_holds(socket) && socket_is_shared(socket))) {
        int64_t room = socket->protocol->room(socket->fd);
        write->room_is_untold = room == ROOM_UNTOLD;
        socket_set_room(socket, write->room_is_untold ? 0 : (uint64_t)room);
    }
    return needed <= socket->room;
}

/* Sets `taken`, which may be a part of the write if the kernel has no room for more. */
static void take_bytes(struct outgoing *write, enum hold_place place)
{
    struct socket *socket = write->socket;
    if (place == HOLD_IN_KERNEL) {
        write->taken = flush_corked(socket, write->parts, write->count);
    } else if (place == HOLD_IN_QUEUE && has_room(write) &&
               queue_reserve(&socket->queue, &own_shard()->arena, (uint32_t)write->size)) {
        socket_append(socket, write->parts, write->count);
        write->taken = write->size;
    }
}

static bool join_batch(struct outgoing *write, const struct policy_write *seen, uint32_t limit)
{
    struct socket *socket = write->socket;
    enum hold_place place = policy_place(seen, socket_batch(socket), limit);
    take_bytes(write, place);
    if (write->taken < write->size)
        return false;

    bool is_corked = place == HOLD_IN_KERNEL;
    write->begins_batch = !socket_holds(socket);
    if (write->begins_batch)
        flush_list_batch(socket, is_corked ? BATCH_CORKED : BATCH_QUEUED);
    write->joins_replies |= policy_is_reply(seen) && !socket->batch.has_reply;
    socket_note_held(socket, is_corked ? (uint32_t)write->size : 0, seen->has_more,
                     policy_is_reply(seen));

    enum trigger trigger = policy_trigger(seen, socket_batch(socket), limit);
    if (trigger != TRIGGER_COUNT)
        write->refusal = flush_socket(socket, trigger);
    else if (!seen->has_more && !is_corked)
        socket_allow_appends(socket, seen->batch_bytes - 1, limit - 1);
    return true;
}

static void go_direct(struct outgoing *write, const struct policy_write *seen, enum trigger trigger)
{
    struct socket *socket = write->socket;
    if (socket_holds(socket)) {
        enum direct_way way = policy_direct_way(seen, socket_batch(socket));
        if (way == DIRECT_AS_A_FILE) {
            write->refusal = flush_ahead_of_file(socket);
            write->must_push = true;
            return;
        }
        if (way == DIRECT_APPENDED && !write->taken) {
            write->taken = flush_with(socket, trigger, write->parts, write->count, write->flags);
            write->refusal = EAGAIN;
        } else {
            write->refusal = flush_socket(socket, trigger);
        }
    } else if (seen->small || !socket->gauge) {
        socket_show_in(socket, GAUGE_SOCKETS_DIRECT);
    }
    if (!socket_holds(socket) && !write->taken)
        policy_note_direct(&socket->policy, seen->reply);
}

enum hold_outcome hold_write(struct outgoing *write, struct policy_write *seen)
{
    struct socket *socket = write->socket;
    /* Before the settings, so that no bypass outlives those that opened it. */
    uint32_t epoch = atomic_load(&live_settings.epoch);
    write->bypass_key = 0;
    if (socket_is_direct(socket) || !live_setting(SETTING_ENABLED)) {
        if (write->parts && !(write->flags & MSG_MORE) && !socket_holds(socket))
            write->bypass_key = bypass_key(epoch, false, false);
        write->refusal = flush_socket(socket, TRIGGER_BARRIER);
        socket_show_in(socket, GAUGE_SOCKETS_DIRECT);
        return HOLD_DECIDED;
    }
    bool is_first_try = !write->is_seen;
    if (is_first_try)
        show_to_policy(write, seen);

    uint32_t limit = write_limit(write, seen);
    if (limit == 1) {
        go_direct(write, seen, write->parts && !seen->small ? TRIGGER_LARGE : TRIGGER_BARRIER);
        if (is_first_try && policy_opens_bypass(&socket->policy, seen))
            write->bypass_key = bypass_key(epoch, seen->after_read, seen->small);
        return HOLD_DECIDED;
    }
    if (!process_is_ready_to_hold())
        return HOLD_NEEDS_PROCESS;
    if (!policy_suits_batch(seen, socket_batch(socket))) {
        write->refusal = flush_socket(socket, TRIGGER_BARRIER);
        if (write->refusal || socket_is_direct(socket))
            return HOLD_DECIDED;
    }
    /* If the kernel cut this batch's flush, a direct write could land in the cut. */
    if (!socket_holds(socket) && atomic_load(&socket->direct_writes))
        return HOLD_AWAITS_DIRECT;
    if ((!socket_holds(socket) && has_changed_unseen(socket)) || !join_batch(write, seen, limit))
        go_direct(write, seen, TRIGGER_BATCH);
    return HOLD_DECIDED;
}
