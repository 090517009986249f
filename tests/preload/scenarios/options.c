/* Socket options and queries that would show the program that its bytes are not in the kernel. */
#include "../support/all.h"

#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    IOCTL_UNSENT_BYTES = 0x894B, /* SIOCOUTQNSD */
    REPORT_SOFTWARE_TIMESTAMPS = 1 << 4,
};

SCENARIO(a_call_that_looks_at_the_socket_flushes_first,
         .ways = "setsockopt SIOCOUTQ SIOCOUTQNSD TCP_INFO connect SYS_setsockopt SYS_ioctl "
                 "SYS_getsockopt")
{
    if (way("SIOCOUTQNSD"))
        skip_on(ON_QEMU, "qemu-user lacks this ioctl");
    struct link *link = link_holding(0);
    int value = 1;
    struct tcp_info info;
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    MUST(RAW(getpeername, link->fd, &address, &size));
    size = sizeof info;
    if (way("setsockopt"))
        set_option(link->fd, SOL_SOCKET, SO_PRIORITY, 1);
    else if (way("SIOCOUTQ"))
        MUST(ioctl(link->fd, TIOCOUTQ, &value));
    else if (way("SIOCOUTQNSD"))
        MUST(ioctl(link->fd, IOCTL_UNSENT_BYTES, &value));
    else if (way("TCP_INFO"))
        MUST(getsockopt(link->fd, IPPROTO_TCP, TCP_INFO, &info, &size));
    else if (way("connect"))
        CHECK_FAILS(connect(link->fd, (struct sockaddr *)&address, sizeof address), EISCONN);
    else if (way("SYS_setsockopt"))
        MUST(syscall(SYS_setsockopt, link->fd, SOL_SOCKET, SO_PRIORITY, &value, sizeof value));
    else if (way("SYS_ioctl"))
        MUST(syscall(SYS_ioctl, link->fd, TIOCOUTQ, &value));
    else if (way("SYS_getsockopt"))
        MUST(syscall(SYS_getsockopt, link->fd, IPPROTO_TCP, TCP_INFO, &info, &size));
    expect_delivered(link);
    hold(link);
    finish(link);
}

SCENARIO(bytes_for_the_old_peer_do_not_reach_the_one_connected_next)
{
    struct link *old = link_holding(LINK_CONNECTED);
    MUST(connect(old->fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
    expect_reset(old);
    CHECK_THAT(old->received, ==, old->written);

    struct link *next = link_new(0);
    next->fd = old->fd;
    link_dial(next, listen_on(0, 0));
    put_burst(next);
    finish(next);
}

static void set_revealing_option(int fd)
{
    int result = -1;
    if (way("kTLS"))
        result = setsockopt(fd, IPPROTO_TCP, TCP_ULP, "tls", sizeof "tls");
    else if (way("SO_ZEROCOPY"))
        result = setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int));
    else if (way("SO_TIMESTAMPING"))
        result = setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &(int){REPORT_SOFTWARE_TIMESTAMPS},
                            sizeof(int));
    else if (way("TCP_NOTSENT_LOWAT"))
        result = setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){16384}, sizeof(int));
    else if (way("TCP_REPAIR") && !setsockopt(fd, IPPROTO_TCP, TCP_REPAIR, &(int){1}, sizeof(int)))
        result = setsockopt(fd, IPPROTO_TCP, TCP_REPAIR, &(int){0}, sizeof(int));
    if (result != 0 && (errno == ENOENT || errno == ENOPROTOOPT || errno == EPERM))
        skip("this kernel, emulator or user lacks the option");
    MUST(result);
}

SCENARIO(an_option_that_shows_single_sends_demotes,
         .ways = "kTLS SO_ZEROCOPY SO_TIMESTAMPING TCP_NOTSENT_LOWAT TCP_REPAIR")
{
    struct link *link = link_holding(0);
    set_revealing_option(link->fd);
    expect_direct(link);
    expect_demotion(DEMOTION_OPTION);
    finish(link);
}

/* No setsockopt is ever called on the connection itself. */
SCENARIO(an_option_inherited_from_the_listener_demotes, .ways = "TCP_NOTSENT_LOWAT SO_ZEROCOPY")
{
    int listener = listen_on(0, 0);
    set_revealing_option(listener);
    struct link *link = link_from(listener);
    expect_direct(link);
    finish(link);
}

SCENARIO(an_option_that_changes_nothing_for_a_send_leaves_it_holding,
         .ways = "SO_LINGER no_mark highest_mark")
{
    struct link *link = link_holding(0);
    if (way("SO_LINGER"))
        MUST(setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 5},
                        sizeof(struct linger)));
    else
        set_option(link->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT,
                   either_way("no_mark", "highest_mark") ? 0 : -1);
    hold(link);
    finish(link);
}

/* As RabbitMQ sets it. The reset discards whatever has not left, also what Nagle keeps back. */
SCENARIO(a_close_that_resets_sends_the_held_bytes_first, .ways = "nodelay nagle",
         .profiles = "patient delay cork")
{
    struct link *link = link_open(either_way("nodelay", "nagle") ? 0 : LINK_NAGLE);
    MUST(
        setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    MUST(raw_set_option(link->peer, IPPROTO_TCP, TCP_QUICKACK, 0));
    put(link, LARGE);
    put_burst(link);
    MUST(close(link->fd));
    expect_reset(link);
    CHECK_THAT(link->received, ==, link->written);
    CHECK_THAT(TOTAL(HELD_WRITES), ==, BURST);
}

/* The connection took its options before the listener's changed, so the shim must ask. */
SCENARIO(a_push_keeps_a_choice_that_the_listener_no_longer_has, .ways = "nagle nodelay")
{
    bool has_nodelay = either_way("nodelay", "nagle");
    int listener = listen_on(0, 0);
    struct link *link = link_new(LINK_NAGLE);
    set_option(listener, IPPROTO_TCP, TCP_NODELAY, has_nodelay);
    peer_dial(link, listener);
    AWAIT(raw_poll(listener, POLLIN));
    set_option(listener, IPPROTO_TCP, TCP_NODELAY, !has_nodelay);
    link->fd = MUST(accept(listener, NULL, NULL));
    take_request(link);
    put(link, LARGE);
    hold(link);
    MUST(poll(NULL, 0, 0));
    flush(link);
    CHECK_THAT(get_option(link->fd, IPPROTO_TCP, TCP_NODELAY), ==, has_nodelay);
    finish(link);
}

/* A flush of the shim's must not push what the program told the kernel to keep. */
SCENARIO(the_programs_own_cork_keeps_its_meaning, .ways = "TCP_CORK MSG_MORE")
{
    struct link *link = link_open(0);
    take_request(link);
    long corked_at = now_ms();
    set_option(link->fd, IPPROTO_TCP, TCP_CORK, way("TCP_CORK"));
    for (int i = 0; i < BURST; i++)
        MUST(send(link->fd, next_bytes(link, SMALL), SMALL, way("MSG_MORE") ? MSG_MORE : 0));
    MUST(poll(NULL, 0, 3));
    CHECK(undelivered(link) == BURST * SMALL || now_ms() - corked_at > CORK_LASTS_MS);

    if (way("TCP_CORK"))
        set_option(link->fd, IPPROTO_TCP, TCP_CORK, 0);
    else
        put(link, SMALL);
    MUST(poll(NULL, 0, 0));
    flush(link);
    expect_delivered(link);
    CHECK(segments(link) <= 1 || now_ms() - corked_at > CORK_LASTS_MS);
    hold(link);
    finish(link);
}

/* The shim pushes by setting TCP_NODELAY for a moment. */
SCENARIO(the_programs_choice_of_nagle_is_kept, .ways = "nagle nodelay")
{
    struct link *link = link_open(way("nagle") ? LINK_NAGLE : 0);
    for (int request = 0; request < 3; request++) {
        take_request(link);
        hold(link);
        MUST(poll(NULL, 0, 0));
        flush(link);
        CHECK_THAT(get_option(link->fd, IPPROTO_TCP, TCP_NODELAY), ==, way("nodelay"));
        CHECK_THAT(get_option(link->fd, IPPROTO_TCP, TCP_CORK), ==, 0);
    }
    finish(link);
}
