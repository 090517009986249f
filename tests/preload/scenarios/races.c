/* Interleavings that are rare in life, each forced. */
#include "../libraries/gate.h"
#include "../support/all.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The socket may be closed by the time that the call itself is made. */
static void flush_it(struct link *link)
{
    ioctl(link->fd, TIOCOUTQ, &(int){0});
}

/* Returns the end from which bytes sent to the new descriptor would be read. */
static int take_the_number(struct link *next, int listener, const int *channel)
{
    int ends[2];
    if (way("accept") || way("another_thread")) {
        next->fd = MUST(accept(listener, NULL, NULL));
    } else if (way("SYS_accept4")) {
        next->fd = MUST(syscall(SYS_accept4, listener, NULL, NULL, 0));
    } else if (way("dup")) {
        next->fd = MUST(dup(channel[0]));
        return channel[1];
    } else if (way("recvmsg")) {
        next->fd = receive_descriptor(channel[0]);
        return channel[1];
    } else if (way("socketpair")) {
        MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        next->fd = ends[0];
        return ends[1];
    }
    return next->peer;
}

/* The flush has checked the socket and is about to send when it is closed behind libc. */
SCENARIO(a_send_under_way_does_not_reach_the_next_owner_of_a_number_closed_behind_libc,
         .ways = "accept SYS_accept4 dup recvmsg socketpair another_thread", .profiles = "delay",
         .faults = true)
{
    skip_on(ON_TSAN,
            "ThreadSanitizer reports the close of a descriptor in use, which is the point");
    int channel[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
    send_descriptor(channel[1], channel[0]);
    struct link *next = link_new(0);
    int listener = listen_on(0, 0);
    struct link *old = link_from(listener);
    peer_dial(next, listener);
    if (!way("another_thread"))
        shim_set(SETTING_DELAY, "20ms");
    inject("stall=100,limit=1");
    put_burst(old);
    if (way("another_thread"))
        pthread_detach(start_thread(flush_it, old));
    AWAIT(injected() == 1);
    MUST(RAW(close, old->fd));

    int far_end = take_the_number(next, listener, channel);
    CHECK_THAT(next->fd, ==, old->fd);
    AWAIT(FLUSHES(WINDOW) + FLUSHES(BARRIER) + DROPPED(UNSEEN_CLOSE) > 0);
    CHECK_THAT(raw_poll(far_end, POLLIN), ==, 0);
}

static _Atomic enum gate *shut_the_gate(void)
{
    _Atomic enum gate *gate = dlsym(RTLD_DEFAULT, "gate");
    CHECK(gate);
    *gate = GATE_SHUT;
    return gate;
}

static void write_a_large_block(struct link *link)
{
    static char block[GATED_SIZE];
    CHECK_THAT(write(link->fd, memset(block, 'L', sizeof block), sizeof block), ==, sizeof block);
}

/* It needs libgate.so behind the shim. A flush of the small write would be cut, and stay so. */
SCENARIO(direct_write_beside_a_cut_flush, .profiles = "workload")
{
    struct link *link = link_holding(0);
    flush(link);
    expect_delivered(link);
    _Atomic enum gate *gate = shut_the_gate();
    pthread_t thread = start_thread(write_a_large_block, link);
    AWAIT(*gate == GATE_HAS_WRITE);

    inject("short=100,stall=100,limit=3");
    CHECK_THAT(write(link->fd, "ssssssssss", SMALL), ==, SMALL);
    pthread_t flusher = start_thread(flush_it, link);
    AWAIT(raw_poll(link->peer, POLLIN));
    *gate = GATE_OPEN;
    join(thread);
    join(flusher);
    char first[SMALL];
    CHECK_THAT(RAW(recvfrom, link->peer, first, SMALL, MSG_WAITALL), ==, SMALL);
    CHECK(memcmp(first, "ssssssssss", SMALL) == 0);
}

static void write_more_than_fits(struct link *link)
{
    hold(link);
    CHECK_THAT(send(link->fd, upcoming(link), LONGEST, MSG_NOSIGNAL), >, 0);
}

/* It needs libgate.so behind the shim, which delays the error of the write's second part. */
SCENARIO(late_error_of_a_closed_socket, .profiles = "workload")
{
    struct link *next = link_new(0);
    int listener = listen_on(0, 0);
    struct link *old = link_new(LINK_NARROW);
    link_accept(old, listener);
    _Atomic enum gate *gate = shut_the_gate();
    pthread_t thread = start_thread(write_more_than_fits, old);
    AWAIT(*gate == GATE_HAS_WRITE);
    peer_reset(old);
    *gate = GATE_OPEN;
    AWAIT(*gate == GATE_HAS_WRITE);

    MUST(RAW(dup3, listener, old->peer, 0));
    MUST(close(old->fd));
    link_accept(next, listener);
    CHECK_THAT(next->fd, ==, old->fd);
    *gate = GATE_OPEN;
    join(thread);
    CHECK_THAT(get_option(next->fd, SOL_SOCKET, SO_ERROR), ==, 0);
    hold(next);
    finish(next);
}

static sigjmp_buf way_out;
static _Atomic pid_t writing_thread;

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

static void block_in_a_write(struct link *link)
{
    if (sigsetjmp(way_out, 1) == 0) {
        writing_thread = (pid_t)raw_thread_id();
        (void)!write(link->fd, upcoming(link), LARGE);
        FAIL("the write has ended");
    }
    expect_delivered(link);
    hold(link);
}

SCENARIO(a_write_that_never_returns_does_not_keep_its_socket_direct, .ways = "cancelled jumped",
         .profiles = "delay")
{
    skip_on(ON_TSAN, "ThreadSanitizer loses track of a thread that leaves a blocking call so");
    struct link *link = link_open(LINK_NARROW);
    on_signal(SIGUSR1, jump_out, 0);
    /* The peer's window may still open, until a pause shows that the buffer stays full. */
    for (size_t before = 1; before != link->written; raw_sleep_ms(60)) {
        before = link->written;
        fill(link);
        flush(link);
    }
    pthread_t thread = start_thread(block_in_a_write, link);
    AWAIT(writing_thread && is_asleep(writing_thread));
    if (either_way("cancelled", "jumped"))
        pthread_cancel(thread);
    else
        MUST(RAW(tkill, writing_thread, SIGUSR1));
    join(thread);
    flush(link);
    expect_delivered(link);
    hold(link);
    finish(link);
}

static void duplicate_it(struct link *link)
{
    dup(link->fd);
}

/* The other thread waits 2 s for the remainder, and the writer comes by to retry it. */
SCENARIO(a_wait_for_one_sockets_remainder_does_not_keep_the_writer_from_others,
         .profiles = "defaults", .faults = true)
{
    earn_a_writer();
    struct link *healthy = link_open(0);
    struct link *stuck = link_open(0);
    char plan[32];
    snprintf(plan, sizeof plan, "eagain=100,fd=%d", stuck->fd);
    inject(plan);
    put(stuck, SMALL);
    AWAIT(TOTAL(TAILS) > 0);
    pthread_t thread = start_thread(duplicate_it, stuck);
    raw_sleep_ms(200);
    hold(healthy);
    expect_delivered(healthy);
    CHECK_THAT(DROPPED(TIMEOUT), ==, 0);
    inject("");
    join(thread);
    expect_delivered(stuck);
}

/* Each second the writer finds that it saves nothing and begins to leave, but the remainder keeps
 * it. A ban that ends just then must not take it for gone, and give the remainder up. */
SCENARIO(a_writer_that_thinks_of_leaving_still_serves_a_remainder, .profiles = "defaults",
         .faults = true)
{
    /* A longer table takes the writer longer to go through. */
    need_descriptors(3000);
    for (int i = 0; i < 3000; i++)
        MUST(socket(AF_INET, SOCK_STREAM, 0));
    earn_a_writer();
    struct link *stuck = link_open(0);
    inject("eagain=100");
    put(stuck, SMALL);
    AWAIT(TOTAL(TAILS) > 0);
    for (long since = now_ms(); now_ms() - since < 4300;)
        syscall(SYS_sched_setscheduler, 0, SCHED_OTHER, &(struct sched_param){0});
    inject("");
    finish(stuck);
}

static void shut_it_down(struct link *link)
{
    MUST(shutdown(link->fd, SHUT_WR));
}

SCENARIO(a_write_after_another_process_shut_the_socket_fails)
{
    struct link *link = link_holding(0);
    expect_success(start_child(shut_it_down, link));
    CHECK_FAILS(send(link->fd, "x", 1, MSG_NOSIGNAL), EPIPE);
    expect_end(link);
}

/* The request is lost, so its answer would never come. */
SCENARIO(a_reader_wakes_if_the_socket_was_shut_under_held_bytes, .ways = "read poll",
         .profiles = "patient", .tcp_only = true)
{
    struct link *link = link_holding(0);
    MUST(RAW(shutdown, link->fd, SHUT_WR));
    if (either_way("poll", "read"))
        CHECK_THAT(poll_somehow(link->fd, PATIENCE_MS), ==, 1);
    MUST(RAW(setsockopt, link->fd, SOL_SOCKET, SO_RCVTIMEO,
             &(struct timeval){.tv_sec = PATIENCE_MS / 1000}, sizeof(struct timeval)));
    CHECK_FAILS(read(link->fd, &(char){0}, 1), ECONNRESET);
    CHECK_THAT(DROPPED(ERROR), ==, link->written);
}

/* From linux/tcp.h. */
enum {
    RECEIVE_QUEUE = 1,
    SEND_QUEUE = 2,
};

static int sequence_of(int fd, int queue)
{
    int sequence = 0;
    MUST(raw_set_option(fd, IPPROTO_TCP, TCP_REPAIR_QUEUE, queue));
    MUST(RAW(getsockopt, fd, IPPROTO_TCP, TCP_QUEUE_SEQ, &sequence, &(socklen_t){sizeof sequence}));
    return sequence;
}

/* As CRIU does: the same connection, in a new socket under the old number. */
static void restore(int fd)
{
    struct sockaddr_in ends[2];
    uint32_t window[5];
    MUST(RAW(getsockname, fd, &ends[0], &(socklen_t){sizeof *ends}));
    MUST(RAW(getpeername, fd, &ends[1], &(socklen_t){sizeof *ends}));
    if (raw_set_option(fd, IPPROTO_TCP, TCP_REPAIR, 1) < 0)
        skip("repairing a connection needs CAP_NET_ADMIN");
    int sequences[] = {[RECEIVE_QUEUE] = sequence_of(fd, RECEIVE_QUEUE),
                       [SEND_QUEUE] = sequence_of(fd, SEND_QUEUE)};
    MUST(RAW(getsockopt, fd, IPPROTO_TCP, TCP_REPAIR_WINDOW, window, &(socklen_t){sizeof window}));

    int copy = MUST(RAW(socket, AF_INET, SOCK_STREAM, 0));
    MUST(RAW(dup3, copy, fd, 0));
    MUST(RAW(close, copy));
    MUST(raw_set_option(fd, IPPROTO_TCP, TCP_REPAIR, 1));
    for (int queue = RECEIVE_QUEUE; queue <= SEND_QUEUE; queue++) {
        MUST(raw_set_option(fd, IPPROTO_TCP, TCP_REPAIR_QUEUE, queue));
        MUST(raw_set_option(fd, IPPROTO_TCP, TCP_QUEUE_SEQ, sequences[queue]));
    }
    MUST(RAW(bind, fd, &ends[0], sizeof *ends));
    MUST(RAW(connect, fd, &ends[1], sizeof *ends));
    MUST(RAW(setsockopt, fd, IPPROTO_TCP, TCP_REPAIR_WINDOW, window, sizeof window));
    MUST(raw_set_option(fd, IPPROTO_TCP, TCP_REPAIR, 0));
}

SCENARIO(a_restored_connection_has_no_hole, .ways = "holding idle", .profiles = "delay patient")
{
    skip_on(ON_QEMU, "qemu-user does not pass these options on");
    struct link *link = link_holding(0);
    if (either_way("idle", "holding")) {
        flush(link);
        expect_delivered(link);
    }
    restore(link->fd);
    hold(link);
    flush(link);
    hold(link);
    finish(link);
}
