#include "socket/barrier.h"

#include "process/crash.h"
#include "socket/table.h"
#include "sys/clock.h"
#include "sys/thread.h"
#include "writer/writer.h"

_Atomic uint32_t holding_bans;

/* The next socket from `*fd` on that holds bytes, locked; or NULL. */
static struct socket *lock_next_holding(unsigned *fd)
{
    for (struct socket *socket; (socket = table_next(fd));) {
        if (!lock_is_taken(&socket->lock) && !atomic_load(&socket->holding))
            continue;
        socket_lock(socket);
        if (PEEK(socket->holding))
            return socket;
        socket_unlock(socket);
    }
    return NULL;
}

void barrier_flush_all(enum trigger trigger)
{
    unsigned fd = 0;
    for (struct socket *socket; (socket = lock_next_holding(&fd)); socket_unlock(socket))
        flush_socket(socket, trigger);
}

static void settle_remainders(bool only_shared)
{
    if (!atomic_load(&holdings.refused_sockets))
        return;
    uint64_t deadline = clock_now() + PATIENCE;
    unsigned fd = 0;
    for (struct socket *socket; (socket = lock_next_holding(&fd)); socket_unlock(socket)) {
        if (socket->awaited || (only_shared && !socket->holds_shared))
            continue;
        socket->awaited = !flush_patiently(socket, TRIGGER_BARRIER, deadline);
        /* So that one peer cannot keep the program waiting again. */
        if (socket->awaited)
            socket_demote(socket, DEMOTION_PROCESS);
    }
}

void barrier_settle_all(void)
{
    barrier_flush_all(TRIGGER_BARRIER);
    settle_remainders(false);
}

void barrier_finish_all(enum trigger trigger)
{
    uint64_t deadline = clock_now() + PATIENCE;
    /* Pass after pass, so that no socket uses up the others' time. */
    for (bool remainders = true; remainders;) {
        bool last_pass = clock_now() >= deadline || atomic_load(&holdings.is_dying);
        unsigned fd = 0;
        remainders = false;
        for (struct socket *socket; (socket = lock_next_holding(&fd)); socket_unlock(socket)) {
            if (flush_forcefully(socket, trigger)) {
                if (socket->nagle)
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

/* What was held under the old settings leaves, so that no batch mixes the two. */
void barrier_adopt_settings(void)
{
    if (!live_settings_adopt_request())
        return;
    barrier_flush_all(TRIGGER_BARRIER);
    if (!live_setting(SETTING_CRASH_FLUSH))
        crash_unguard(ALL_SIGNALS);
    shards_close_arenas();
    memory_unmap_spares();
    writer_wake();
}

void barrier_flush_shared(void)
{
    if (!thread_enter())
        return;
    for (unsigned i = 0; i < atomic_load(&shard_end); i++) {
        struct ready_list *list = &shards[i].lists[LIST_SHARED];
        uint64_t limit = atomic_load(&list->tickets);
        /* A socket that another thread has claimed must be waited for, not skipped. */
        for (struct socket *socket;
             atomic_load(&list->length) && (socket = ready_first(list, limit));) {
            socket_lock(socket);
            flush_socket(socket, TRIGGER_BARRIER);
            socket_unlock(socket);
        }
    }
    settle_remainders(true);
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
    return atomic_load(&holdings.refused_sockets);
}

void barrier_flush_held(void)
{
    if (barrier_has_work() && thread_enter()) {
        barrier_settle_all();
        thread_leave();
    }
}
