#include "socket/tcp.h"

#include "common/numbers.h"
#include "socket/send_buffer.h"
#include "socket/stream.h"
#include "sys/inspect.h"
#include "sys/kernel.h"

#include <limits.h>
#include <netinet/tcp.h>

#define PACKET_BOOKKEEPING 1280

static int state_of(int fd)
{
    uint8_t info[sizeof(int)] = {0}; /* struct tcp_info begins with the state */
    kernel_get_option(fd, IPPROTO_TCP, TCP_INFO, info, sizeof info);
    return info[0];
}

static bool can_send(int fd)
{
    int state = state_of(fd);
    return state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT;
}

static bool is_alive(int fd)
{
    int state = state_of(fd);
    return state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT || state == TCP_FIN_WAIT1 ||
           state == TCP_FIN_WAIT2;
}

uint16_t tcp_local_port(int fd)
{
    return ntohs(inspect_local_address(fd).sin6_port);
}

uint64_t tcp_endpoints(int fd, uint16_t local_port)
{
    struct sockaddr_in6 peer = inspect_peer_address(fd);
    /* In place of the link's number, which another host gives anew. */
    peer.sin6_scope_id = local_port;
    return peer.sin6_family ? larger(hash_of(&peer, sizeof peer), UINT16_MAX + 1) : 0;
}

/* The buffer also pays for each packet's bookkeeping, and a small window makes small packets. */
static uint64_t payload_of(int fd, uint64_t buffer)
{
    uint64_t segment = (uint64_t)kernel_int_option(fd, IPPROTO_TCP, TCP_MAXSEG, 0);
    return buffer * segment / (segment + larger(segment, PACKET_BOOKKEEPING));
}

static int64_t room(int fd)
{
    struct send_buffer buffer;
    if (!send_buffer_ask(fd, MEMINFO_QUEUED, &buffer))
        return ROOM_UNTOLD;
    if (buffer.is_exact)
        return (uint32_t)payload_of(fd, excess(buffer.size, buffer.used));
    return (uint32_t)excess(payload_of(fd, buffer.size), buffer.used) / 2;
}

bool tcp_has_nagle(int fd)
{
    return !kernel_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 0);
}

bool tcp_is_corked(int fd)
{
    return kernel_int_option(fd, IPPROTO_TCP, TCP_CORK, 0);
}

void tcp_push(int fd, bool nagle)
{
    kernel_set_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (nagle)
        kernel_set_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 0);
}

int tcp_lift_mark(int fd)
{
    int before = kernel_int_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 0);
    kernel_set_int_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, INT_MAX);
    return before;
}

void tcp_restore_mark(int fd, int before)
{
    kernel_set_int_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, before);
}

static void reset(int fd)
{
    /* Disconnecting resets at once, under all the socket's names; lingering only at its close. */
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    struct linger abortive = {.l_onoff = 1};
    if (KERNEL(SYS_connect, fd, &nowhere, sizeof nowhere) == 0)
        return;
    KERNEL(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive);
    KERNEL(SYS_shutdown, fd, SHUT_RD);
}

const struct protocol tcp_protocol = {can_send, is_alive, room, stream_payload, stream_send, reset};
