/* A descriptor's number outlives its socket: held bytes must never reach its next owner. */
#include "../support/all.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLOSE_CALLS                                                                    \
    "close __close SYS_close dup2 dup3 SYS_dup3 fclose freopen closefrom close_range " \
    "SYS_close_range"

enum {
    RANGE_ON_EXEC = 1 << 2, /* CLOSE_RANGE_CLOEXEC */
};

static long close_by_replacing(int fd)
{
    int null = MUST(open("/dev/null", O_WRONLY));
    MUST(way("dup2")   ? dup2(null, fd)
         : way("dup3") ? dup3(null, fd, 0)
                       : syscall(SYS_dup3, null, fd, 0));
    MUST(close(null));
    return RAW(close, fd);
}

static long close_as_stream(int fd)
{
    FILE *stream = fdopen(fd, "w");
    if (way("freopen"))
        stream = freopen("/dev/null", "w", stream);
    CHECK(stream);
    return fclose(stream);
}

/* Leaves the number free. It must be the highest in use. */
static void close_somehow(int fd)
{
    if (way("close"))
        MUST(close(fd));
    else if (way("__close"))
        MUST(GLIBC(__close)(fd));
    else if (way("SYS_close"))
        MUST(syscall(SYS_close, fd));
    else if (way("dup2") || way("dup3") || way("SYS_dup3"))
        MUST(close_by_replacing(fd));
    else if (way("fclose") || way("freopen"))
        MUST(close_as_stream(fd));
    else if (way("closefrom"))
        GLIBC(closefrom)(fd);
    else if (way("close_range"))
        MUST(GLIBC(close_range)((unsigned)fd, ~0U, 0));
    else if (way("SYS_close_range"))
        MUST(syscall(SYS_close_range, fd, fd, 0));
}

/* A file gets the number, and no hook sees how. */
static void put_file_at(int fd)
{
    int file = MUST(RAW(memfd_create, "file", 0));
    if (file != fd) {
        MUST(RAW(dup3, file, fd, 0));
        MUST(RAW(close, file));
    }
}

static long size_of(int file)
{
    struct stat status;
    MUST(fstat(file, &status));
    return status.st_size;
}

SCENARIO(every_way_to_close_flushes_and_forgets, .ways = CLOSE_CALLS)
{
    struct link *link = link_holding(0);
    close_somehow(link->fd);
    expect_end(link);

    put_file_at(link->fd);
    for (int i = 1; i <= BURST; i++) {
        CHECK_THAT(write(link->fd, "x", 1), ==, 1);
        CHECK_THAT(size_of(link->fd), ==, i);
    }
}

SCENARIO(shutdown_sends_held_bytes_before_the_end, .ways = "SHUT_WR SHUT_RDWR SYS_shutdown")
{
    struct link *link = link_holding(0);
    if (way("SHUT_WR"))
        MUST(shutdown(link->fd, SHUT_WR));
    else if (way("SHUT_RDWR"))
        MUST(shutdown(link->fd, SHUT_RDWR));
    else if (way("SYS_shutdown"))
        MUST(syscall(SYS_shutdown, link->fd, SHUT_WR));
    expect_end(link);
    CHECK_FAILS(send(link->fd, "x", 1, MSG_NOSIGNAL), EPIPE);
}

SCENARIO(a_call_that_closes_nothing_loses_nothing,
         .ways = "dup2_onto_itself failed_dup2 close_range_on_exec SHUT_RD")
{
    struct link *link = link_holding(0);
    if (way("dup2_onto_itself"))
        MUST(dup2(link->fd, link->fd));
    else if (way("failed_dup2"))
        CHECK_FAILS(dup2(999, link->fd), EBADF);
    else if (way("close_range_on_exec"))
        MUST(GLIBC(close_range)((unsigned)link->fd, ~0U, RANGE_ON_EXEC));
    else if (way("SHUT_RD"))
        MUST(shutdown(link->fd, SHUT_RD));
    put_burst(link);
    finish(link);
}

/* The writer has checked the socket and is about to send when the number changes hands. */
SCENARIO(a_close_waits_for_a_send_that_the_writer_has_begun, .ways = CLOSE_CALLS,
         .profiles = "defaults writers", .faults = true, .settings = QUEUE_AT_ONCE)
{
    earn_a_writer();
    struct link *next = link_new(0);
    int listener = listen_on(0, 0);
    struct link *old = link_from(listener);
    inject("stall=100,limit=1");
    put_burst(old);
    AWAIT(injected() == 1);
    close_somehow(old->fd);

    link_accept(next, listener);
    CHECK_THAT(next->fd, ==, old->fd);
    expect_end(old);
    hold(next);
    finish(next);
}

static void churn(struct link *unused)
{
    (void)unused;
    for (int i = 0; i < 40; i++) {
        struct link *link = link_open(0);
        put_burst(link);
        finish(link);
    }
}

SCENARIO(threads_that_reuse_each_others_numbers_mix_no_streams)
{
    finish(link_holding(0));
    pthread_t threads[] = {start_thread(churn, NULL), start_thread(churn, NULL)};
    churn(NULL);
    join(threads[0]);
    join(threads[1]);
}

SCENARIO(after_an_unseen_close_a_hook_that_reuses_the_number_starts_afresh,
         .ways = "accept socket dup", .profiles = "delay patient")
{
    struct link *next = link_new(0);
    int listener = listen_on(0, 0);
    struct link *old = link_from(listener);
    hold(old);
    if (way("dup"))
        link_accept(next, listener);
    MUST(RAW(close, old->fd));

    if (way("accept")) {
        link_accept(next, listener);
    } else if (way("socket")) {
        next->fd = link_socket(next, 0);
        link_dial(next, listener);
    } else {
        int original = next->fd;
        next->fd = MUST(dup(original));
        MUST(close(original));
    }
    CHECK_THAT(next->fd, ==, old->fd);
    put_burst(next);
    finish(next);
    CHECK_THAT(DROPPED(UNSEEN_CLOSE), ==, old->written);
}

/* No hook sees either step, so whoever flushes must notice that the socket is another. */
SCENARIO(after_an_unseen_close_and_reuse_the_old_bytes_are_dropped, .ways = "socket file",
         .profiles = "delay", .settings = "WRITEFOLD_DELAY=100ms")
{
    struct link *next = link_open(0);
    struct link *old = link_holding(0);
    if (way("socket"))
        MUST(RAW(dup3, next->fd, old->fd, 0));
    else if (way("file"))
        put_file_at(old->fd);
    /* On a stalled machine the window may have ended before the close. */
    AWAIT(DROPPED(UNSEEN_CLOSE) == (long)undelivered(old));
    CHECK_THAT(size_of(old->fd), ==, 0);
    MUST(close(old->fd));
    finish(next);
}

static void lose_the_socket_and_go_on(struct link *next)
{
    struct link *old = link_holding(0);
    MUST(RAW(dup3, next->fd, old->fd, 0));
    if (way("close"))
        MUST(close(old->fd));
    else if (way("poll"))
        MUST(poll(NULL, 0, 1));
    else if (way("large_write"))
        (void)!write(old->fd, next_bytes(next, LARGE), LARGE);
    else
        way("exit");
}

SCENARIO(after_an_unseen_close_and_reuse_the_programs_own_flush_misdirects_nothing,
         .ways = "close exit poll large_write", .profiles = "patient")
{
    struct link *next = link_new(0);
    expect_success(start_owner(lose_the_socket_and_go_on, next));
    /* The first writes to the number may be lost, but no byte of the old text may come. */
    undelivered(next);
    CHECK_THAT(next->received, <=, next->written);
}

/* A private copy would keep the socket in the epoll set, and its end from the peer. */
SCENARIO(a_closed_socket_leaves_its_epoll_set)
{
    struct link *link = link_holding(0);
    int poller = MUST(epoll_create1(0));
    struct epoll_event event = {.events = EPOLLOUT};
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, link->fd, &event));
    MUST(close(link->fd));
    CHECK_THAT(epoll_wait(poller, &event, 1, 0), ==, 0);
    expect_end(link);
}

SCENARIO(the_shim_keeps_no_descriptor_open)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        CHECK_THAT(RAW(fcntl, fd, F_GETFD), ==, -EBADF);
    int before = open_descriptors();
    struct link *link = link_holding(0);
    AWAIT(!shim_is_loaded() || writer_count() > 0);
    CHECK_THAT(open_descriptors(), ==, before + 2);
    finish(link);
}

SCENARIO(the_writer_outlives_a_program_that_overwrites_all_unknown_descriptors,
         .profiles = "defaults merge writers")
{
    struct link *link = link_holding(0);
    for (int fd = STDERR_FILENO + 1; fd < 256; fd++) {
        if (fd != link->fd && fd != link->peer)
            MUST(dup2(STDIN_FILENO, fd));
    }
    hold(link);
    expect_delivered(link);
}

static struct link *private_link;
static int private_listener;

static void reuse_the_number_in_a_table_of_its_own(struct link *link)
{
    MUST(unshare(CLONE_FILES));
    MUST(close(link->fd));
    link_accept(private_link, private_listener);
    CHECK_THAT(private_link->fd, ==, link->fd);
    put_burst(private_link);
}

/* From then on one number means different sockets to different threads. */
SCENARIO(a_thread_with_its_own_descriptor_table_mixes_no_streams, .retires = "*")
{
    skip_on(ON_TSAN | ON_QEMU, "the sanitizer or emulator assumes one table for all threads");
    private_link = link_new(0);
    private_listener = listen_on(0, 0);
    struct link *link = link_from(private_listener);
    hold(link);
    join(start_thread(reuse_the_number_in_a_table_of_its_own, link));
    put_burst(link);
    finish(link);
    expect_end(private_link);
}
