#include "socket/barrier.h"

#include "socket/epoll_set.h"
#include "socket/table.h"
#include "sys/clock.h"

/* The next socket from `*at` on that holds bytes, locked; or NULL. */
static struct socket *lock_next_holding(unsigned *at)
{
    for (struct socket *socket; (socket = table_next_busy_socket(at));) {
        socket_lock(socket);
        if (socket_holds(socket))
            return socket;
        socket_unlock(socket);
    }
    return NULL;
}

void barrier_flush_all(enum trigger trigger)
{
    epoll_sets_apply_all();
    unsigned at = 0;
    for (struct socket *socket; (socket = table_next_busy_socket(&at)); socket_unlock(socket)) {
        socket_lock(socket);
        flush_socket(socket, trigger);
        /* After a fork, it could undo what the other process does to TCP_NODELAY. */
        flush_owed_push(socket);
    }
}

static void settle_remainders(bool only_shared, const struct socket *except)
{
    if (!atomic_load(&holdings.refused_sockets))
        return;
    uint64_t deadline = clock_now() + PATIENCE;
    unsigned at = 0;
    for (struct socket *socket; (socket = lock_next_holding(&at)); socket_unlock(socket)) {
        if (socket == except || socket->batch.was_awaited ||
            (only_shared && !socket->batch.is_shared) ||
            flush_patiently(socket, TRIGGER_BARRIER, deadline))
            continue;
        /* So that one peer cannot keep the program waiting again. */
        socket_note_awaited(socket);
        socket_demote(socket, DEMOTION_PROCESS);
    }
}

void barrier_settle_all(void)
{
    barrier_flush_all(TRIGGER_BARRIER);
    settle_remainders(false, NULL);
}

void barrier_finish_all(enum trigger trigger)
{
    epoll_sets_apply_all();
    uint64_t deadline = clock_now() + PATIENCE;
    /* Pass after pass, so that no socket uses up the others' time. */
    for (bool remainders = true; remainders;) {
        bool last_pass = clock_now() >= deadline || atomic_load(&holdings.is_dying);
        unsigned at = 0;
        remainders = false;
        for (struct socket *socket; (socket = lock_next_holding(&at)); socket_unlock(socket)) {
            if (flush_forcefully(socket, trigger)) {
                if (socket_has(socket, TRAIT_NAGLE))
                    flush_push(socket);
            } else if (last_pass) {
                flush_abandon(socket);
            } else {
                remainders = true;
            }
        }
        if (remainders)
            kernel_sleep(MILLISECOND);
    }
}

/* Enough for the writes that have returned, and far quicker than going through the table. */
static void flush_listed(int which, const struct socket *except)
{
    for (unsigned i = 0; i < atomic_load(&shard_end); i++) {
        struct ready_list *list = &shards[i].lists[which];
        uint64_t limit = atomic_load(&list->tickets);
        /* A socket that another thread has claimed must be waited for, not skipped. */
        for (struct socket *socket;
             atomic_load(&list->length) && (socket = ready_first(list, limit, except));) {
            socket_lock(socket);
            flush_socket(socket, TRIGGER_BARRIER);
            socket_unlock(socket);
        }
    }
}

void barrier_flush_shared(const struct socket *except)
{
    if (!thread_enter())
        return;
    flush_listed(LIST_SHARED, except);
    flush_listed(LIST_DATAGRAMS, except);
    settle_remainders(true, except);
    thread_leave();
}

void barrier_before_ring(void)
{
    if (!PEEK(holdings.has_ring))
        atomic_store(&holdings.has_ring, true);
    barrier_flush_held();
}

bool barrier_has_work(void)
{
    for (unsigned i = 0; i < atomic_load(&shard_end); i++) {
        if (shard_length(&shards[i]))
            return true;
    }
    return atomic_load(&holdings.refused_sockets) || atomic_load(&epoll_sets.deferring);
}

void barrier_flush_held(void)
{
    if (!barrier_has_work() || !thread_enter())
        return;
    epoll_sets_apply_all();
    flush_listed(LIST_SHARED, NULL);
    flush_listed(LIST_DATAGRAMS, NULL);
    /* Twice, since bytes that were appended during a background send are listed anew. */
    flush_listed(LIST_PRIVATE, NULL);
    flush_listed(LIST_PRIVATE, NULL);
    settle_remainders(false, NULL);
    thread_leave();
}
