#include "socket/tcp.h"

#include "common/numbers.h"
#include "common/values.h"
#include "sys/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>

#define PACKET_BOOKKEEPING 1280

static const struct {
    int level;
    int name;
} demoting_options[] = {
    {SOL_SOCKET, SO_ZEROCOPY},
    {SOL_SOCKET, OPTION_TIMESTAMPING},
    {SOL_SOCKET, OPTION_TIMESTAMPING_NEW},
    {IPPROTO_TCP, TCP_NOTSENT_LOWAT},
    {IPPROTO_TCP, TCP_ULP},
    {IPPROTO_TCP, TCP_REPAIR},
};

enum {
    DEMOTING_OPTIONS = sizeof demoting_options / sizeof *demoting_options
};

/* The most that SO_SNDBUF accepts; this is the kernel's usual value. */
static uint64_t wmem_max = 212992;

void tcp_start(void)
{
    /* Read now: later the program may be in a chroot, or be counting on its descriptors. */
    long fd = KERNEL(SYS_openat, AT_FDCWD, "/proc/sys/net/core/wmem_max", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char digits[24] = "";
    uint64_t value;
    KERNEL(SYS_read, fd, digits, sizeof digits - 1);
    KERNEL(SYS_close, fd);
    if (value_parse_count(span_of(digits), &value))
        wmem_max = value;
}

bool tcp_is_socket(int fd)
{
    /* Raw and netlink sockets can have the same protocol number. */
    return kernel_int_option(fd, SOL_SOCKET, SO_PROTOCOL, 0) == IPPROTO_TCP &&
           kernel_int_option(fd, SOL_SOCKET, SO_TYPE, 0) == SOCK_STREAM;
}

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

bool tcp_is_alive(int fd)
{
    int state = state_of(fd);
    return state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT || state == TCP_FIN_WAIT1 ||
           state == TCP_FIN_WAIT2;
}

/* An address of either family fits, with the port in one place. All zero if there is none. */
static struct sockaddr_in6 address_by(long call, int fd)
{
    struct sockaddr_in6 address = {0};
    KERNEL(call, fd, &address, &(socklen_t){sizeof address});
    return address;
}

uint16_t tcp_local_port(int fd)
{
    return ntohs(address_by(SYS_getsockname, fd).sin6_port);
}

uint64_t tcp_endpoints(int fd, uint16_t local_port)
{
    struct sockaddr_in6 peer = address_by(SYS_getpeername, fd);
    /* In place of the link's number, which another host gives anew. */
    peer.sin6_scope_id = local_port;
    return peer.sin6_family ? larger(hash_of(&peer, sizeof peer), UINT16_MAX + 1) : 0;
}

void tcp_ports(int fd, uint16_t *local, uint16_t *remote)
{
    *local = tcp_local_port(fd);
    *remote = ntohs(address_by(SYS_getpeername, fd).sin6_port);
}

/* The buffer also pays for each packet's bookkeeping, and a small window makes small packets. */
static uint64_t payload_of(int fd, uint64_t buffer)
{
    uint64_t segment = (uint64_t)kernel_int_option(fd, IPPROTO_TCP, TCP_MAXSEG, 0);
    return buffer * segment / (segment + larger(segment, PACKET_BOOKKEEPING));
}

static int64_t room(int fd)
{
    uint32_t memory[MEMINFO_QUEUED + 1] = {0};
    if (kernel_get_option(fd, SOL_SOCKET, SO_MEMINFO, memory, sizeof memory) == sizeof memory)
        return (uint32_t)payload_of(fd,
                                    excess(memory[MEMINFO_SEND_BUFFER], memory[MEMINFO_QUEUED]));

    /* Emulators and sandboxes tell only the payload that is queued, so the margin is wider. */
    int queued = 0;
    if (KERNEL(SYS_ioctl, fd, TIOCOUTQ, &queued) < 0)
        return tcp_is_socket(fd) ? ROOM_UNTOLD : 0;
    uint64_t buffer = (uint64_t)kernel_int_option(fd, SOL_SOCKET, SO_SNDBUF, 0);
    return (uint32_t)excess(payload_of(fd, buffer), (uint64_t)queued) / 2;
}

bool tcp_has_nagle(int fd)
{
    return !kernel_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 0);
}

bool tcp_is_corked(int fd)
{
    return kernel_int_option(fd, IPPROTO_TCP, TCP_CORK, 0);
}

/* Each value begins with an int or a name that is zero when unset. */
static bool is_set(int option, int value)
{
    bool is_mark = demoting_options[option].level == IPPROTO_TCP &&
                   demoting_options[option].name == TCP_NOTSENT_LOWAT;
    /* The system's default for the mark, which is no limit. */
    return value && !(is_mark && (unsigned)value == UINT_MAX);
}

bool tcp_option_demotes(int level, int name, const void *value, socklen_t size)
{
    for (int i = 0; i < DEMOTING_OPTIONS; i++) {
        if (demoting_options[i].level != level || demoting_options[i].name != name)
            continue;
        int on = 0;
        if (value)
            memcpy(&on, value, smaller(size, sizeof on));
        return is_set(i, on);
    }
    return false;
}

bool tcp_has_demoting_option(int fd)
{
    for (int i = 0; i < DEMOTING_OPTIONS; i++) {
        int value[2] = {0};
        kernel_get_option(fd, demoting_options[i].level, demoting_options[i].name, value,
                          sizeof value);
        if (is_set(i, value[0]))
            return true;
    }
    return false;
}

static void push(int fd, bool nagle)
{
    kernel_set_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (nagle)
        kernel_set_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 0);
}

int tcp_lift_limits(int fd, uint32_t size)
{
    int before = kernel_int_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 0);
    kernel_set_int_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, INT_MAX);

    /* The kernel caps the value and then doubles it, which can shrink an autotuned buffer. */
    uint64_t buffer = (uint64_t)kernel_int_option(fd, SOL_SOCKET, SO_SNDBUF, INT_MAX);
    uint64_t asked = smaller(buffer + size + UINT16_MAX, smaller(wmem_max, INT_MAX / 2));
    if (2 * asked > buffer)
        kernel_set_int_option(fd, SOL_SOCKET, SO_SNDBUF, (int)asked);
    return before;
}

void tcp_restore_limits(int fd, int before)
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

const struct protocol tcp_protocol = {can_send, room, kernel_sendmsg, push, reset};
