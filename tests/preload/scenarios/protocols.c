/* WRITEFOLD_PROTOCOLS, and what is particular to Unix sockets. driver.py runs the rest on them. */
#include "../support/all.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define ALL .settings = "WRITEFOLD_PROTOCOLS=all"

SCENARIO(each_protocol_is_switched_on_and_off_for_sockets_that_exist, .profiles = "patient",
         .settings = "WRITEFOLD_PROTOCOLS=udp")
{
    static const char *const lists[] = {"unix", "tcp,udp", "udp", "all", "tcp"};
    struct link *links[] = {link_open(0), link_open(LINK_UNIX)};
    struct flow *flow = flow_open(0);
    expect_direct(links[0]);
    expect_direct(links[1]);
    CHECK_THAT(TOTAL(WRITES), ==, 0);
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        shim_set(SETTING_PROTOCOLS, lists[i]);
        uint64_t on = shim_setting(SETTING_PROTOCOLS);
        for (int id = PROTOCOL_TCP; id <= PROTOCOL_UNIX; id++) {
            put(links[id], SMALL);
            (on >> id & 1 ? hold : expect_direct)(links[id]);
            flush(links[id]);
        }
        (on >> PROTOCOL_UDP & 1 ? hold_datagrams : expect_direct_datagrams)(flow);
    }
    finish(links[0]);
    finish(links[1]);
}

SCENARIO(a_socket_that_stdio_took_while_it_was_switched_off_stays_direct, .profiles = "patient")
{
    struct link *link = link_open(LINK_UNIX);
    MUST(dup2(link->fd, STDOUT_FILENO));
    CHECK_THAT(shim_counters().demotions[DEMOTION_ALIAS], ==, 0);
    shim_set(SETTING_PROTOCOLS, "all");
    expect_direct(link);
    finish(link_holding(LINK_UNIX));
}

SCENARIO(in_cork_mode_only_tcp_holds, .profiles = "cork", ALL)
{
    expect_direct(link_open(LINK_UNIX));
    expect_direct_datagrams(flow_open(0));
    finish(link_holding(0));
}

SCENARIO(the_port_filter_leaves_unix_sockets_alone, .profiles = "patient",
         .settings = "WRITEFOLD_PROTOCOLS=all WRITEFOLD_PORTS=1")
{
    expect_direct(link_open(0));
    finish(link_holding(LINK_UNIX));
}

static void open_named_pair(int type, int *ends)
{
    int first = MUST(socket(AF_UNIX, type, 0));
    ends[1] = MUST(socket(AF_UNIX, type, 0));
    loopback_connect(ends[1], AF_UNIX,
                     (type == SOCK_DGRAM ? loopback_take_port : loopback_listen)(first, AF_UNIX));
    ends[0] = type == SOCK_DGRAM ? first : MUST(accept(first, NULL, NULL));
}

SCENARIO(socket_pairs_and_unix_sockets_with_boundaries_never_hold,
         .ways = "pair received_pair seqpacket datagram", .profiles = "delay", ALL)
{
    int ends[2];
    int channel[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
    if (way("received_pair")) {
        /* This gives it a name of the kernel's choice. */
        set_option(ends[1], SOL_SOCKET, SO_PASSCRED, 1);
        MUST(bind(ends[1], &(struct sockaddr){AF_UNIX, ""}, sizeof(sa_family_t)));
        send_descriptor(channel[0], ends[1]);
        ends[1] = receive_descriptor(channel[1]);
    } else if (!way("pair")) {
        open_named_pair(either_way("seqpacket", "datagram") ? SOCK_SEQPACKET : SOCK_DGRAM, ends);
    }
    for (int i = 0; i < 2 * BURST; i++) {
        char bytes[2 * SMALL] = "";
        CHECK_THAT(write(ends[1], bytes, SMALL), ==, SMALL);
        CHECK_THAT(RAW(recvfrom, ends[0], bytes, sizeof bytes, MSG_DONTWAIT), ==, SMALL);
    }
    CHECK_THAT(TOTAL(WRITES), ==, 0);
    finish(link_holding(LINK_UNIX));
}

SCENARIO(a_descriptor_rides_on_its_own_byte_behind_the_held_ones,
         .ways = "sendmsg sendmmsg SYS_sendmsg", .profiles = "plain delay", ALL)
{
    struct link *channel = link_holding(LINK_UNIX);
    struct link *link = link_holding(0);
    send_descriptor(channel->fd, link->fd);
    way("sendmsg");
    expect_delivered(link);
    expect_demotion(DEMOTION_PASSED);

    /* A read that covered that byte would discard the descriptor. */
    char bytes[BURST * SMALL];
    CHECK_THAT(RAW(read, channel->peer, bytes, sizeof bytes), ==, channel->written);
    link->fd = receive_descriptor(channel->peer);
    put_burst(link);
    expect_delivered(link);
}

SCENARIO(a_socket_that_holds_too_is_other_output_to_tcp, .ways = "unix udp close",
         .profiles = "plain delay", ALL)
{
    struct link *link = link_open(0);
    struct flow *flow = way("udp") ? flow_open(0) : NULL;
    struct link *channel = link_open(LINK_UNIX);
    hold(link);
    if (flow)
        put_datagram(flow, SMALL);
    else if (either_way("unix", "close"))
        put(channel, SMALL);
    else
        MUST(close(channel->fd));
    CHECK_THAT(queued(link), ==, 0);
}

SCENARIO(a_unix_socket_that_another_process_may_write_to_goes_direct, .ways = "fork spawn",
         .profiles = "defaults delay patient", ALL)
{
    struct link *link = link_holding(LINK_UNIX);
    if (either_way("fork", "spawn"))
        expect_success(start_child(expect_direct, link));
    else
        CHECK_THAT(system("true"), ==, 0);
    expect_direct(link);
    finish(link_holding(LINK_UNIX));
}

SCENARIO(a_unix_peer_that_has_stopped_reading_can_still_answer, .profiles = "plain delay", ALL)
{
    struct link *link = link_holding(LINK_UNIX);
    MUST(RAW(shutdown, link->peer, SHUT_RD));
    flush(link);
    CHECK_FAILS(send(link->fd, upcoming(link), SMALL, MSG_NOSIGNAL), EPIPE);
    CHECK_FAILS(recv(link->fd, &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
    take_request(link);
}

SCENARIO(a_unix_peer_that_has_closed_gives_a_broken_pipe, .profiles = "plain defaults delay", ALL)
{
    struct link *link = link_holding(LINK_UNIX);
    flush(link);
    expect_delivered(link);
    MUST(RAW(close, link->peer));
    AWAIT(send(link->fd, upcoming(link), 100, MSG_NOSIGNAL) < 0 || (flush(link), false));
    CHECK_THAT(errno, ==, EPIPE);
    /* Nothing tells whether the peer closed before or after a held write. */
    if (DROPPED(ERROR))
        CHECK_FAILS(read(link->fd, &(char){0}, 1), ECONNRESET);
    CHECK_THAT(read(link->fd, &(char){0}, 1), ==, 0);
}
