#include "flow.h"

#include "calls.h"
#include "link.h"
#include "scenario.h"
#include "tests/support/own_shim.h"
#include "tests/support/raw.h"
#include "text.h"

#include <string.h>
#include <sys/ioctl.h>

enum {
    WHOLE_MESSAGES = 104, /* UDP_GRO */
    MOST_BURSTS = 20000,
};

static struct flow *flow_to_new_receiver(int family)
{
    skip_on(ON_QEMU, "qemu-user does not pass on UDP's options");
    if (family == AF_INET6 && !loopback_has_ipv6())
        skip("this machine has no IPv6 loopback");
    struct flow *flow = shared_memory(sizeof *flow);
    flow->family = family;
    flow->receiver = MUST(RAW(socket, family, SOCK_DGRAM, 0));
    flow->port = loopback_take_port(flow->receiver, family);
    flow->address_size = loopback_address(&flow->address, family, flow->port);
    MUST(raw_set_option(flow->receiver, IPPROTO_UDP, WHOLE_MESSAGES, 1));
    MUST(raw_set_option(flow->receiver, IPPROTO_IP, IP_RECVTOS, 1));
    return flow;
}

struct flow *flow_open(unsigned options)
{
    struct flow *flow = flow_to_new_receiver(options & FLOW_IPV6 ? AF_INET6 : AF_INET);
    flow->fd = MUST(socket(flow->family, SOCK_DGRAM, 0));
    loopback_take_port(flow->fd, flow->family);
    flow->is_connected = !(options & FLOW_UNCONNECTED);
    if (flow->is_connected)
        loopback_connect(flow->fd, flow->family, flow->port);
    return flow;
}

struct flow *flow_beside(const struct flow *other)
{
    struct flow *flow = flow_to_new_receiver(other->family);
    flow->fd = other->fd;
    return flow;
}

static char *bytes_of(const struct flow *flow, long number)
{
    return text_at(flow->port + 31 * (size_t)number);
}

char *next_datagram(struct flow *flow, size_t size)
{
    CHECK_THAT(flow->sent - flow->received, <, MOST_UNRECEIVED);
    flow->sizes[flow->sent % MOST_UNRECEIVED] = (uint16_t)size;
    return bytes_of(flow, flow->sent++);
}

void put_datagram(struct flow *flow, size_t size)
{
    char *bytes = next_datagram(flow, size);
    struct iovec parts[] = {{bytes, size / 2}, {bytes + size / 2, size - size / 2}};
    struct msghdr message = {.msg_name = &flow->address,
                             .msg_namelen = flow->address_size,
                             .msg_iov = parts,
                             .msg_iovlen = 2};
    ssize_t sent = flow->is_connected ? write_somehow(flow->fd, bytes, size)
                   : way("sendmsg")
                       ? sendmsg(flow->fd, &message, 0)
                       : sendto(flow->fd, bytes, size, 0, &flow->address.any, flow->address_size);
    CHECK_THAT(sent, ==, size);
}

void put_datagrams(struct flow *flow, int count, size_t size)
{
    while (count--)
        put_datagram(flow, size);
}

void hold_datagrams(struct flow *flow)
{
    for (int bursts = 0; bursts < MOST_BURSTS; bursts++) {
        put_datagrams(flow, BURST, SMALL);
        if (!shim_is_loaded() || unreceived(flow) >= BURST / 2)
            return;
    }
    FAIL("the shim holds nothing");
}

struct flow *flow_holding(unsigned options)
{
    struct flow *flow = flow_open(options);
    hold_datagrams(flow);
    return flow;
}

void flush_datagrams(const struct flow *flow)
{
    MUST(ioctl(flow->fd, TIOCOUTQ, &(int){0}));
}

static void check_datagram(struct flow *flow, const char *bytes, long size, int service_type)
{
    long number = flow->received;
    CHECK_THAT(number, <, flow->sent);
    CHECK_THAT(size, ==, flow->sizes[number % MOST_UNRECEIVED]);
    if (memcmp(bytes, bytes_of(flow, number), (size_t)size) != 0)
        FAIL("datagram %ld of %ld is wrong", number, +flow->sent);
    flow->service_types[number % MOST_UNRECEIVED] = (uint8_t)service_type;
    flow->received++;
}

/* As the kernel lays control data out, whatever the C library makes of it. */
struct control {
    size_t length;
    int level;
    int type;
    int value;
};

long unreceived(struct flow *flow)
{
    for (;; flow->messages++) {
        char bytes[UINT16_MAX];
        struct control controls[2] = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                                 .msg_iovlen = 1,
                                 .msg_control = controls,
                                 .msg_controllen = sizeof controls};
        long size = RAW(recvmsg, flow->receiver, &message, MSG_DONTWAIT);
        if (size < 0)
            return flow->sent - flow->received;
        long segment = size;
        int service_type = 0;
        for (const struct control *control = controls; control < controls + 2; control++) {
            if (control->level == IPPROTO_UDP)
                segment = control->value;
            else if (control->type == IP_TOS)
                service_type = control->value;
        }
        long at = 0;
        do {
            check_datagram(flow, bytes + at, size - at < segment ? size - at : segment,
                           service_type);
        } while ((at += segment) < size);
    }
}

void expect_received(struct flow *flow)
{
    for (long since = now_ms(); unreceived(flow);) {
        if (!keep_waiting(since))
            FAIL("%ld of %ld datagrams arrived", +flow->received, +flow->sent);
    }
}

void expect_direct_datagrams(struct flow *flow)
{
    expect_received(flow);
    /* It waits for a writer, which counts a batch only after sending it. */
    flush_datagrams(flow);
    long held_before = TOTAL(HELD_WRITES);
    put_datagrams(flow, BURST, SMALL);
    expect_received(flow);
    flush_datagrams(flow);
    CHECK_THAT(TOTAL(HELD_WRITES), ==, held_before);
}
