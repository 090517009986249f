#include "socket/socket.h"

#include "socket/table.h"
#include "sys/log.h"
#include "sys/thread.h"

/* A socket from an earlier epoch has been through a fork. */
static _Atomic uint32_t share_epoch;
static _Atomic uint32_t latest_lesson;
/* Counters start from zero in a child, and this spares it rewriting every inherited socket. */
static uint8_t lineage;

static void leave_gauge(struct socket *socket)
{
    if (socket->gauge && socket->gauge_lineage == lineage)
        COUNT(gauges[socket->gauge - 1], -1);
    socket->gauge = 0;
}

void socket_show_in(struct socket *socket, enum gauge gauge)
{
    if (socket->gauge == gauge + 1 && socket->gauge_lineage == lineage)
        return;
    leave_gauge(socket);
    socket->gauge = (uint8_t)(gauge + 1);
    socket->gauge_lineage = lineage;
    COUNT(gauges[gauge], 1);
}

void socket_adopt(struct socket *socket, int fd, enum socket_kind kind)
{
    socket->fd = fd;
    socket->queue = (struct queue){0};
    socket->policy = policy_inherited(PEEK(latest_lesson));
    socket->share_epoch = atomic_load(&share_epoch);
    socket->room = socket->admitted = 0;
    socket->excluded = socket->orphaned = socket->has_written = socket->is_shut_down = false;
    socket->nagle = socket->program_corks = socket->wrote_more = socket->awaited_direct = false;
    socket->error = 0;
    socket->settled_writes = 0;
    POKE(socket->was_read, false);
    POKE(socket->reply_turn, 0);
    POKE(socket->blocking, BLOCKING_UNKNOWN);
    POKE(socket->direct_writes, 0);
    POKE(socket->kind, kind);
    table_set_identity(fd, kind == SOCKET_OTHER_LISTENER ? IDENTITY_NONE : IDENTITY_UNASKED);
    table_set_endpoints(fd, 0);
}

void socket_forget(struct socket *socket)
{
    if (PEEK(socket->kind) == SOCKET_UNKNOWN)
        return;
    uint32_t inherited = policy_to_inherit(&socket->policy);
    if (socket->has_written && inherited != PEEK(latest_lesson))
        POKE(latest_lesson, inherited);
    leave_gauge(socket);
    POKE(socket->kind, SOCKET_UNKNOWN);
    table_set_identity(socket->fd, IDENTITY_NONE);
}

void socket_close(struct socket *socket)
{
    socket_forget(socket);
    POKE(socket->generation, PEEK(socket->generation) + 1);
}

void socket_reset_in_child(struct socket *socket)
{
    socket->orphaned |= socket->stalled;
    socket->queue = (struct queue){0};
    socket->list = NULL;
    socket->append_end = socket->corked_bytes = socket->room = 0;
    socket->lent = socket->stalled = socket->awaited = false;
    socket->holds_reply = socket->holds_more = false;
    POKE(socket->holding, false);
    POKE(socket->direct_writes, 0);
    lock_reset(&socket->send_lock);
    lock_reset(&socket->lock);
}

void socket_demote(struct socket *socket, enum demotion reason)
{
    if (PEEK(socket->kind) != SOCKET_TCP)
        return;
    POKE(socket->kind, SOCKET_DEMOTED);
    socket->append_end = 0;
    if (socket->gauge)
        socket_show_in(socket, GAUGE_SOCKETS_DIRECT);
    COUNT(demotions[reason], 1);
    log_socket(socket->fd, "direct from now on: ", demotion_table[reason].help);
}

bool socket_is_shared(const struct socket *socket)
{
    return socket->share_epoch != PEEK(share_epoch);
}

void socket_mark_shared(struct socket *socket)
{
    socket->share_epoch = PEEK(share_epoch) - 1;
}

void socket_mark_all_shared(void)
{
    atomic_fetch_add(&share_epoch, 1);
}

void socket_start_lineage(void)
{
    lineage++;
}
