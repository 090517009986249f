/* A datagram that the kernel does not take, and errors that come back for earlier ones. */
#include "../support/all.h"

#include <stdio.h>
#include <unistd.h>

#define UDP .settings = "WRITEFOLD_PROTOCOLS=udp"

enum {
    SMALLEST_MTU = 1280,
    BEYOND_IT = 2000,
};

SCENARIO(a_datagram_larger_than_any_before_meets_the_kernels_answer, .profiles = "plain patient",
         UDP)
{
    struct flow *flow = flow_open(FLOW_IPV6);
    /* That these could leave says nothing once an option has changed. */
    put_datagrams(flow, BURST, BEYOND_IT);
    set_option(flow->fd, IPPROTO_IPV6, IPV6_MTU, SMALLEST_MTU);
    set_option(flow->fd, IPPROTO_IPV6, IPV6_DONTFRAG, 1);
    for (int round = 0; round < 3; round++) {
        CHECK_FAILS(write(flow->fd, flow->sizes, BEYOND_IT), EMSGSIZE);
        hold_datagrams(flow);
    }
    MUST(close(flow->fd));
    expect_received(flow);
}

SCENARIO(a_datagram_to_a_new_address_meets_the_kernels_answer, .profiles = "plain patient", UDP)
{
    struct flow *flow = flow_open(FLOW_UNCONNECTED);
    union address no_port;
    socklen_t size = loopback_address(&no_port, flow->family, 0);
    for (int round = 0; round < 3; round++) {
        hold_datagrams(flow);
        CHECK_FAILS(sendto(flow->fd, "?", 1, 0, &no_port.any, size), EINVAL);
        CHECK_FAILS(sendto(flow->fd, "?", 1, 0, &flow->address.any, size - 1), EINVAL);
        CHECK_FAILS(send(flow->fd, "?", 1, 0), EDESTADDRREQ);
    }
    expect_received(flow);
}

SCENARIO(datagrams_that_cannot_be_segments_leave_one_by_one, .ways = "fragments no_checksum EIO",
         .profiles = "patient", .faults = true, UDP)
{
    struct flow *flow = flow_open(way("fragments") ? FLOW_IPV6 : 0);
    if (way("fragments"))
        set_option(flow->fd, IPPROTO_IPV6, IPV6_MTU, SMALLEST_MTU);
    else if (way("no_checksum"))
        set_option(flow->fd, SOL_SOCKET, SO_NO_CHECK, 1);
    else if (way("EIO"))
        inject("eio=100");
    put_datagrams(flow, BURST, BEYOND_IT);
    CHECK_THAT(unreceived(flow), ==, BURST - 1);
    flush_datagrams(flow);
    expect_received(flow);
    /* It does not try again, and the program hears of no error. */
    put_datagrams(flow, BURST, BEYOND_IT);
    CHECK_THAT(unreceived(flow), ==, 0);
    CHECK_THAT(get_option(flow->fd, SOL_SOCKET, SO_ERROR), ==, 0);
    if (way("fragments"))
        hold_datagrams(flow);
}

SCENARIO(a_message_that_fails_takes_no_other_with_it, .ways = "first middle last",
         .profiles = "patient", .faults = true, UDP)
{
    struct flow *flows[3] = {flow_open(FLOW_UNCONNECTED)};
    flows[1] = flow_beside(flows[0]);
    flows[2] = flow_beside(flows[0]);
    struct flow *lost = flows[way("first") ? 0 : either_way("middle", "last") ? 1 : 2];
    for (int i = 0; i < 3 * (1 + BURST); i++)
        put_datagram(flows[i % 3], SMALL);
    char plan[32];
    sprintf(plan, "unreachable=%u", lost->port);
    inject(plan);
    flush_datagrams(lost);
    for (int i = 0; i < 3; i++)
        CHECK_THAT(unreceived(flows[i]), ==, flows[i] == lost ? BURST : 0);
    CHECK_THAT(DROPPED(ERROR), ==, BURST * SMALL);

    /* The next one is not held, so that the program would hear of a lasting error. */
    lost->received = lost->sent;
    put_datagram(lost, SMALL);
    CHECK_THAT(unreceived(lost), ==, 0);
}

static int ask_for_error(const struct flow *flow)
{
    if (way("SO_ERROR"))
        return get_option(flow->fd, SOL_SOCKET, SO_ERROR);
    ssize_t result = way("read") ? recv(flow->fd, &(char){0}, 1, MSG_DONTWAIT) : 0;
    return result < 0 && errno != EAGAIN ? errno : 0;
}

/* The receiver turns away one datagram, by being connected elsewhere for a moment. */
static void cause_refusal(struct flow *flow)
{
    union address own;
    socklen_t size = sizeof own;
    MUST(RAW(getsockname, flow->fd, &own, &size));
    MUST(RAW(connect, flow->receiver, &flow->address, flow->address_size));
    MUST(RAW(write, flow->fd, "?", 1));
    AWAIT(raw_poll(flow->fd, 0) & POLLERR);
    MUST(RAW(connect, flow->receiver, &own, size));
}

SCENARIO(a_refusal_that_a_flush_has_used_up_reaches_the_program_once, .ways = "read SO_ERROR",
         .profiles = "plain patient", UDP)
{
    for (unsigned options = 0; options <= FLOW_IPV6; options++) {
        struct flow *flow = flow_holding(options);
        cause_refusal(flow);
        flush_datagrams(flow);
        expect_received(flow);
        CHECK_THAT(ask_for_error(flow), ==, ECONNREFUSED);
        CHECK_THAT(get_option(flow->fd, SOL_SOCKET, SO_ERROR), ==, 0);
        hold_datagrams(flow);
    }
}

SCENARIO(a_receiver_that_is_gone_is_noticed, .profiles = "plain defaults patient", UDP)
{
    struct flow *flow = flow_holding(0);
    MUST(RAW(close, flow->receiver));
    AWAIT(write(flow->fd, "?", 1) < 0 && errno == ECONNREFUSED);
}

SCENARIO(refused_datagrams_are_retried_in_order, .profiles = "defaults patient writers",
         .faults = true, UDP)
{
    struct flow *flows[2] = {flow_holding(FLOW_UNCONNECTED)};
    flows[1] = flow_beside(flows[0]);
    inject("seed=1,short=50,eagain=30,eintr=10,enobufs=10");
    for (int round = 0; TOTAL(TAILS) < 20; round++) {
        hold_datagrams(flows[round % 2]);
        put_datagrams(flows[0], 3, 1 + round % SMALL);
        put_datagrams(flows[1], 2, SMALL);
        flush_datagrams(flows[0]);
        expect_received(flows[0]);
        expect_received(flows[1]);
    }
    CHECK_THAT(DROPPED(ERROR) + DROPPED(TIMEOUT), ==, 0);
}

SCENARIO(refused_datagrams_leave_before_the_socket_changes, .ways = "setsockopt connect",
         .profiles = "patient", .faults = true, UDP)
{
    struct flow *flow = flow_holding(0);
    struct flow *next = flow_beside(flow);
    inject("eagain=100,limit=8");
    if (either_way("setsockopt", "connect"))
        set_option(flow->fd, IPPROTO_IP, IP_TOS, 0x10);
    else
        loopback_connect(flow->fd, flow->family, next->port);
    CHECK_THAT(unreceived(flow), ==, 0);
    CHECK_THAT(flow->service_types[(flow->sent - 1) % MOST_UNRECEIVED], ==, 0);
}

SCENARIO(datagrams_that_stay_refused_are_counted_and_reach_no_other_peer, .ways = "close connect",
         .profiles = "patient", .faults = true, UDP)
{
    struct flow *flow = flow_holding(0);
    struct flow *next = flow_beside(flow);
    long held = unreceived(flow);
    inject("eagain=100");
    if (either_way("close", "connect"))
        MUST(close(flow->fd));
    else
        loopback_connect(flow->fd, flow->family, next->port);
    inject("");
    CHECK_THAT(DROPPED(TIMEOUT), ==, held * SMALL);
    CHECK_THAT(unreceived(next), ==, 0);
}

SCENARIO(datagrams_held_for_a_socket_that_was_closed_without_libc_are_dropped,
         .profiles = "patient", UDP)
{
    struct flow *flow = flow_holding(0);
    struct flow *next = flow_open(0);
    long held = unreceived(flow);
    MUST(RAW(dup3, next->fd, flow->fd, 0));
    usleep(1);
    CHECK_THAT(DROPPED(UNSEEN_CLOSE), ==, held * SMALL);
    CHECK_THAT(unreceived(next), ==, 0);
}

static void turn_away(const struct flow *flow, bool is_so)
{
    union address own;
    socklen_t size = sizeof own;
    MUST(RAW(getsockname, flow->fd, &own, &size));
    MUST(RAW(connect, flow->receiver, is_so ? &flow->address : &own, size));
}

SCENARIO(a_refusal_of_held_datagrams_fails_no_later_send, .ways = "used_up pending",
         .profiles = "patient", UDP)
{
    struct flow *flow = flow_holding(0);
    flush_datagrams(flow);
    expect_received(flow);
    turn_away(flow, true);
    for (int batches = either_way("used_up", "pending") ? 2 : 1; batches; batches--) {
        for (int i = 0; i < 2; i++)
            CHECK_THAT(write(flow->fd, "?", 1), ==, 1);
        flush_datagrams(flow);
    }
    turn_away(flow, false);
    /* Each is larger than any before it, so it goes direct. */
    for (size_t size = SMALL + 1; size < SMALL + 4; size++)
        put_datagram(flow, size);
    expect_received(flow);

    /* The program still hears of a receiver that stays away. */
    turn_away(flow, true);
    AWAIT(write(flow->fd, "?", 1) < 0);
    CHECK_THAT(errno, ==, ECONNREFUSED);
}
