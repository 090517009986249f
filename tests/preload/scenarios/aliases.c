/* One socket under two names has one order: two queues would let one overtake the other. */
#include "../support/all.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FREE_NUMBER = 100,
};

static int channel[2];

static void open_channel(void)
{
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
}

static long fetch_through_pidfd(int fd)
{
    long process = RAW(pidfd_open, getpid(), 0);
    long copy = syscall(SYS_pidfd_getfd, process, fd, 0);
    if (copy < 0)
        skip("pidfd_getfd is not allowed here");
    return copy;
}

static long duplicate_somehow(int fd)
{
    if (way("dup"))
        return dup(fd);
    if (way("dup2"))
        return dup2(fd, FREE_NUMBER);
    if (way("dup3"))
        return dup3(fd, FREE_NUMBER, O_CLOEXEC);
    if (way("F_DUPFD"))
        return fcntl(fd, F_DUPFD, FREE_NUMBER);
    if (way("F_DUPFD_CLOEXEC"))
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (way("fcntl64"))
        return GLIBC(fcntl64)(fd, F_DUPFD, 0);
    if (way("SYS_dup"))
        return syscall(SYS_dup, fd);
    if (way("SYS_dup3"))
        return syscall(SYS_dup3, fd, FREE_NUMBER, 0);
    if (way("SYS_fcntl"))
        return syscall(SYS_fcntl, fd, F_DUPFD, 0);
    if (way("pidfd_getfd"))
        return fetch_through_pidfd(fd);
    if (!way("SCM_RIGHTS"))
        return -1;
    open_channel();
    send_descriptor(channel[0], fd);
    return receive_descriptor(channel[1]);
}

static void write_under_both_names(struct link *link, int alias)
{
    for (int round = 0; round < 3; round++) {
        put_on(link, alias, SMALL);
        put_on(link, alias, SMALL);
        put(link, SMALL);
        put(link, SMALL);
    }
    bool may_hold =
        !shim_counters().demotions[DEMOTION_ALIAS] && !shim_counters().demotions[DEMOTION_PASSED];
    if (may_hold)
        hold(link);
    MUST(close(link->fd));
    link->fd = alias;
    (may_hold ? hold : put_burst)(link);
    finish(link);
}

/* A later push, by any thread, could undo the option. */
SCENARIO(an_option_set_by_one_name_first_ends_the_batch_of_the_other, .profiles = "delay",
         .tcp_only = true, .ways = "SCM_RIGHTS")
{
    struct link *link = link_open(0);
    int alias = MUST(duplicate_somehow(link->fd));
    hold_shared(link);
    set_option(alias, IPPROTO_TCP, TCP_CORK, 1);
    CHECK_THAT(FLUSHES(BARRIER), ==, 1);
    expect_delivered(link);
    CHECK_THAT(get_option(alias, IPPROTO_TCP, TCP_CORK), ==, 1);
    MUST(close(alias));
    finish(link);
}

SCENARIO(two_names_keep_one_order,
         .ways = "dup dup2 dup3 F_DUPFD F_DUPFD_CLOEXEC fcntl64 SYS_dup SYS_dup3 SYS_fcntl "
                 "SCM_RIGHTS pidfd_getfd")
{
    struct link *link = link_holding(0);
    write_under_both_names(link, MUST(duplicate_somehow(link->fd)));
    if (!way("SCM_RIGHTS") && !way("pidfd_getfd"))
        CHECK_THAT(shim_counters().demotions[DEMOTION_ALIAS], ==, 0);
}

/* No write has told the shim anything of the socket yet. */
SCENARIO(two_names_given_before_connect_keep_one_order)
{
    struct link *link = link_new(0);
    link->fd = link_socket(link, 0);
    int alias = MUST(dup(link->fd));
    link_dial(link, listen_on(0, 0));
    write_under_both_names(link, alias);
    CHECK_THAT(shim_counters().demotions[DEMOTION_ALIAS], ==, 0);
}

static void pass_twice(struct link *link)
{
    send_descriptor(channel[0], link->fd);
    send_descriptor(channel[0], link->fd);
}

/* The receiver sees no dup: only the socket's identity shows that both names are one. */
SCENARIO(a_socket_received_twice_keeps_one_order)
{
    open_channel();
    struct link *link = link_new(0);
    expect_success(start_owner(pass_twice, link));
    link->fd = receive_descriptor(channel[1]);
    hold_shared(link);
    write_under_both_names(link, receive_descriptor(channel[1]));
}

static void receive_and_write(struct link *link)
{
    link->fd = receive_descriptor(channel[1]);
    hold_shared(link);
}

/* As in a Node cluster. The worker writes at once, while the sender could still be holding. */
SCENARIO(a_passed_socket_is_flushed_and_its_receiver_coalesces,
         .ways = "sendmsg sendmmsg SYS_sendmsg")
{
    way("sendmsg");
    open_channel();
    struct link *link = link_new(0);
    pid_t worker = start_child(receive_and_write, link);
    link_connect(link);
    int fd = link->fd;
    hold(link);
    send_descriptor(channel[0], fd);
    expect_success(worker);
    expect_demotion(DEMOTION_PASSED);
    link->fd = fd;
    finish(link);
}

/* As with socket activation, and in servers that hand each worker a copy of the listener. */
SCENARIO(connections_of_any_listener_coalesce, .ways = "inherited duplicated")
{
    int listener = listen_on(0, 0);
    if (way("inherited"))
        listener = MUST(RAW(dup, listener));
    else if (way("duplicated"))
        listener = MUST(dup(listener));
    struct link *link = link_from(listener);
    hold(link);
    finish(link);
}

/* The first socket keeps the place in the table that the second would have had. */
SCENARIO(a_copy_outlives_its_original_whose_number_is_reused)
{
    int listener = listen_on(0, 0);
    for (int round = 0; round < 3; round++) {
        struct link *next = link_new(0);
        struct link *old = link_from(listener);
        hold(old);
        int original = old->fd;
        old->fd = MUST(dup(original));
        MUST(close(original));
        link_accept(next, listener);
        CHECK_THAT(next->fd, ==, original);
        hold(next);
        hold(old);
        finish(next);
        finish(old);
    }
}

SCENARIO(closing_a_copy_leaves_the_batch_alone, .profiles = "patient delay")
{
    struct link *link = link_holding(0);
    MUST(close(MUST(dup(link->fd))));
    CHECK_THAT(undelivered(link), ==, link->written);
    finish(link);
}

SCENARIO(a_call_on_a_copy_does_not_overtake, .ways = "shutdown large stdio stdout")
{
    struct link *link = link_holding(0);
    int copy = MUST(dup(link->fd));
    hold(link);
    if (way("shutdown")) {
        MUST(shutdown(copy, SHUT_WR));
        expect_end(link);
        CHECK_FAILS(send(link->fd, "x", 1, MSG_NOSIGNAL), EPIPE);
        return;
    }
    if (way("stdout"))
        MUST(dup2(copy, STDOUT_FILENO));
    FILE *stream = way("stdio") ? fdopen(copy, "w") : way("stdout") ? stdout : NULL;
    for (int round = 0; round < 2; round++) {
        if (way("large"))
            put_on(link, copy, LARGE);
        else
            CHECK(fwrite(next_bytes(link, SMALL), SMALL, 1, stream) == 1 && !fflush(stream));
        put_burst(link);
    }
    flush(link);
    expect_delivered(link);
}

/* Sent through the first descriptor, which is still good, they would reach the first peer. */
SCENARIO(a_copy_that_is_replaced_without_libc_writes_to_its_new_peer, .profiles = "patient delay")
{
    struct link *first = link_holding(0);
    struct link *second = link_open(0);
    int copy = MUST(dup(first->fd));
    MUST(RAW(dup3, second->fd, copy, 0));
    put_on(second, copy, SMALL);
    MUST(close(copy));
    expect_delivered(second);
    finish(first);
}

SCENARIO(bytes_lost_by_a_close_without_libc_leave_no_gap_under_a_copy, .profiles = "patient delay")
{
    struct link *link = link_holding(0);
    int copy = MUST(dup(link->fd));
    MUST(RAW(close, link->fd));
    CHECK_THAT(send(copy, next_bytes(link, SMALL), SMALL, MSG_NOSIGNAL), ==, -1);
    expect_reset(link);
}

SCENARIO(a_write_to_a_descriptor_closed_without_libc_fails_though_a_copy_lives,
         .profiles = "patient")
{
    struct link *link = link_holding(0);
    MUST(dup(link->fd));
    MUST(RAW(close, link->fd));
    CHECK_FAILS(send(link->fd, "x", 1, MSG_MORE), EBADF);
    MUST(poll(NULL, 0, 0));
}

SCENARIO(a_remainder_moves_to_the_copy_when_its_descriptor_is_closed, .profiles = "delay",
         .faults = true)
{
    struct link *link = link_holding(0);
    int copy = MUST(dup(link->fd));
    inject("eagain=100");
    MUST(close(link->fd));
    CHECK_THAT(undelivered(link), ==, link->written);
    inject("");
    link->fd = copy;
    put_burst(link);
    finish(link);
}

/* The new program is this scenario again, which finds the link's peer and text in a variable. */
SCENARIO(a_connection_inherited_across_exec_coalesces, .ways = "one two_names on_stdin_too")
{
    skip_on(ON_QEMU, "the emulator does not follow exec");
    bool has_two_names = !way("one");
    struct link *link = link_new(0);
    if (!getenv("INHERITED")) {
        link_connect(link);
        hold(link);
        CHECK(dup2(link->fd, FREE_NUMBER) > 0 && RAW(dup3, link->peer, FREE_NUMBER + 1, 0) > 0);
        if (way("on_stdin_too"))
            MUST(dup2(link->fd, STDIN_FILENO));
        MUST(fcntl(FREE_NUMBER, F_SETFD, way("two_names") ? 0 : FD_CLOEXEC));
        char facts[64];
        snprintf(facts, sizeof facts, "%d %zu %zu %ld", link->fd, +link->written, +link->received,
                 +link->writes);
        setenv("INHERITED", facts, true);
        exec_again(__func__);
    }
    char *facts = getenv("INHERITED");
    CHECK(facts);
    link->fd = (int)strtol(facts, &facts, 10);
    link->written = strtoul(facts, &facts, 10);
    link->received = strtoul(facts, &facts, 10);
    link->writes = strtol(facts, &facts, 10);
    link->peer = FREE_NUMBER + 1;
    for (int round = 0; has_two_names && round < 3; round++) {
        put_burst(link);
        put_on(link, either_way("two_names", "on_stdin_too") ? FREE_NUMBER : STDIN_FILENO, SMALL);
    }
    (way("on_stdin_too") ? expect_direct : hold_shared)(link);
    flush(link);
    expect_delivered(link);
}
