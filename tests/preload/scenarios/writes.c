/* Which writes are held, and which are none of the shim's business. */
#include "../support/all.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* The measure that all other scenarios rely on. */
SCENARIO(without_the_shim_each_write_is_a_packet, .profiles = "plain", .tcp_only = true)
{
    skip_on(ON_QEMU, "qemu-user cuts TCP_INFO short");
    struct link *link = link_holding(0);
    expect_delivered(link);
    CHECK_THAT(segments(link), >=, BURST);
}

static void expect_one_packet_for_a_burst(unsigned options)
{
    struct link *link = link_open(options);
    for (int i = 0; i < BURST; i++)
        CHECK_THAT(write_somehow(link->fd, next_bytes(link, SMALL), SMALL), ==, SMALL);
    CHECK_THAT(undelivered(link), ==, link->written);
    flush(link);
    expect_delivered(link);
    CHECK_THAT(segments(link), <=, 1);
    finish(link);
}

/* IPv4 or IPv6, accepted or connected, blocking or not, with Nagle or without. */
SCENARIO(every_write_call_is_held_on_every_kind_of_socket, .ways = WRITE_CALLS,
         .profiles = "delay patient")
{
    for (unsigned options = 0; options < LINK_NARROW; options++)
        expect_one_packet_for_a_burst(options);
    CHECK_THAT(TOTAL(WRITES), ==, LINK_NARROW * BURST);
    CHECK_THAT(TOTAL(SENDS), ==, LINK_NARROW);
}

SCENARIO(every_mode_coalesces_on_every_kind_of_socket, .profiles = WITH_SHIM)
{
    for (unsigned options = 0; options < LINK_NARROW; options++)
        finish(link_holding(options));
}

SCENARIO(a_held_write_is_copied_before_the_call_returns, .ways = WRITE_CALLS)
{
    struct link *link = link_holding(0);
    char buffer[SMALL];
    for (int i = 0; i < BURST; i++) {
        memcpy(buffer, next_bytes(link, SMALL), SMALL);
        CHECK_THAT(write_somehow(link->fd, buffer, SMALL), ==, SMALL);
    }
    finish(link);
}

SCENARIO(a_large_write_rides_along_in_the_same_send, .ways = WRITE_CALLS, .profiles = "delay")
{
    struct link *link = link_holding(0);
    CHECK_THAT(write_somehow(link->fd, next_bytes(link, LARGE), LARGE), ==, LARGE);
    expect_delivered(link);
    CHECK_THAT(TOTAL(SENDS), ==, 1);
    CHECK_THAT(FLUSHES(LARGE), ==, 1);
    CHECK_THAT(TOTAL(HELD_WRITES), ==, BURST);
    CHECK_THAT(segments(link), <=, 1);
}

SCENARIO(a_header_and_its_file_share_a_packet, .ways = "sendfile", .profiles = "patient delay")
{
    struct link *link = link_holding(0);
    CHECK_THAT(write_somehow(link->fd, next_bytes(link, 700), 700), ==, 700);
    expect_delivered(link);
    CHECK_THAT(segments(link), <=, 1);
}

/* The header waits in the kernel for the file. A busy machine may need several tries. */
SCENARIO(a_header_is_pushed_when_its_file_sends_nothing, .ways = "empty_file bad_file",
         .profiles = "patient delay cork")
{
    int file = either_way("empty_file", "bad_file") ? MUST(RAW(memfd_create, "empty", 0)) : -1;
    for (long since = now_ms();; CHECK(keep_waiting(since))) {
        long started = now_ms();
        struct link *link = link_holding(0);
        if (file < 0)
            CHECK_FAILS(sendfile(link->fd, file, NULL, SMALL), EBADF);
        else
            CHECK_THAT(sendfile(link->fd, file, NULL, SMALL), ==, 0);
        expect_delivered(link);
        if (now_ms() - started < CORK_LASTS_MS)
            return;
    }
}

SCENARIO(the_largest_small_write_is_held_and_one_byte_more_is_not, .profiles = "delay",
         .settings = "WRITEFOLD_SMALL=100")
{
    struct link *link = link_open(0);
    put(link, 101);
    expect_delivered(link);
    put(link, 100);
    CHECK_THAT(undelivered(link), ==, 100);
    finish(link);
}

static void open_udp_pair(int *ends)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ends[0] = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    ends[1] = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    MUST(bind(ends[0], (struct sockaddr *)&address, size));
    MUST(getsockname(ends[0], (struct sockaddr *)&address, &size));
    MUST(connect(ends[1], (struct sockaddr *)&address, size));
}

static void open_accepted_unix_pair(int *ends)
{
    /* Binding to no name gives the listener a private, abstract one. */
    struct sockaddr_storage address = {.ss_family = AF_UNIX};
    socklen_t size = sizeof address;
    int listener = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
    MUST(bind(listener, (struct sockaddr *)&address, sizeof address.ss_family));
    MUST(listen(listener, 1));
    MUST(getsockname(listener, (struct sockaddr *)&address, &size));
    ends[0] = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
    MUST(connect(ends[0], (struct sockaddr *)&address, size));
    ends[1] = MUST(accept(listener, NULL, NULL));
}

SCENARIO(anything_but_tcp_passes_through, .ways = "pipe socketpair accepted_unix udp",
         .profiles = "plain delay", .tcp_only = true)
{
    struct link *link = link_holding(0);
    int ends[2] = {-1, -1};
    if (way("pipe"))
        MUST(pipe(ends));
    else if (way("socketpair"))
        MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    else if (way("accepted_unix"))
        open_accepted_unix_pair(ends);
    else if (way("udp"))
        open_udp_pair(ends);
    long writes_before = TOTAL(WRITES);
    for (int i = 0; i < BURST; i++) {
        char bytes[2 * SMALL];
        CHECK_THAT(write(ends[1], upcoming(link), SMALL), ==, SMALL);
        AWAIT(raw_poll(ends[0], POLLIN));
        CHECK_THAT(RAW(read, ends[0], bytes, sizeof bytes), ==, SMALL);
    }
    CHECK_THAT(TOTAL(WRITES), ==, writes_before);
    /* They are other output. */
    CHECK_THAT(queued(link), ==, 0);
    finish(link);
}

SCENARIO(the_highest_descriptor_number_works)
{
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max < 70000 ? limit.rlim_max : 70000;
    MUST(setrlimit(RLIMIT_NOFILE, &limit));

    struct link *link = link_new(0);
    int listener = listen_on(0, 0);
    int highest = (int)limit.rlim_cur - 1;
    while (MUST(RAW(dup, STDIN_FILENO)) < highest - 1)
        continue;
    link_accept(link, listener);
    CHECK_THAT(link->fd, ==, highest);
    hold(link);
    finish(link);
}

SCENARIO(switched_off_nothing_is_held_until_it_is_switched_on, .profiles = WITH_SHIM,
         .settings = "WRITEFOLD=0")
{
    struct link *link = link_open(0);
    expect_direct(link);
    CHECK_THAT(writer_count(), ==, 0);
    shim_set(SETTING_ENABLED, "1");
    hold(link);
    shim_set(SETTING_ENABLED, "0");
    put(link, SMALL);
    expect_direct(link);
    finish(link);
}

/* Bytes in the shim's queue and bytes corked in the kernel must not change places. */
SCENARIO(the_mode_may_change_while_bytes_are_held, .profiles = "delay", .tcp_only = true)
{
    static const char *const modes[] = {"cork", "auto", "cork", "merge", "cork", "delay"};
    struct link *link = link_holding(0);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        shim_set(SETTING_MODE, modes[i]);
        hold(link);
    }
    finish(link);
}
