/* What makes held bytes leave. Under the long window nothing else can have sent them. */
#include "../support/all.h"

#include <limits.h>
#include <time.h>
#include <unistd.h>

static void expect_flush_at_write(long limit, size_t size)
{
    struct link *link = link_open(0);
    for (long batch = 1; batch <= 3; batch++) {
        for (long i = 1; i < limit; i++)
            put(link, size);
        CHECK_THAT(FLUSHES(BATCH), ==, batch - 1);
        put(link, size);
        CHECK_THAT(FLUSHES(BATCH), ==, batch);
        expect_delivered(link);
    }
    CHECK_THAT(segments(link), <=, 3);
}

SCENARIO(a_batch_leaves_at_its_limit_in_writes, .profiles = "patient delay cork",
         .settings = "WRITEFOLD_BATCH_WRITES=16")
{
    expect_flush_at_write(16, SMALL);
}

SCENARIO(a_batch_leaves_at_its_limit_in_bytes, .profiles = "patient delay cork",
         .settings = "WRITEFOLD_BATCH_BYTES=1000")
{
    expect_flush_at_write(10, 100);
}

SCENARIO(a_batch_limit_of_zero_writes_is_none, .profiles = "delay",
         .settings = "WRITEFOLD_BATCH_WRITES=0")
{
    struct link *link = link_open(0);
    for (int i = 0; i < 2000; i++)
        put(link, 1);
    CHECK_THAT(undelivered(link), ==, 2000);
    finish(link);
}

SCENARIO(a_batch_limit_of_one_write_holds_nothing, .profiles = "delay patient merge cork",
         .settings = "WRITEFOLD_BATCH_WRITES=1")
{
    expect_direct(link_open(0));
}

static void answer_when_all_has_come(struct link *link)
{
    expect_delivered(link);
    MUST(RAW(write, link->peer, "!", 1));
}

/* The peer answers only the whole request, so a read that did not flush would wait for ever. */
SCENARIO(a_blocking_read_flushes_its_socket, .ways = READ_CALLS)
{
    struct link *link = link_holding(0);
    pthread_t peer = start_thread(answer_when_all_has_come, link);
    CHECK_THAT(read_somehow(link->fd, &(char){0}, 1), ==, 1);
    join(peer);
    finish(link);
}

SCENARIO(a_thread_about_to_sleep_in_a_poll_flushes, .ways = POLL_CALLS, .profiles = "patient cork")
{
    struct link *link = link_holding(0);
    pthread_t peer = start_thread(answer_when_all_has_come, link);
    CHECK_THAT(poll_somehow(link->fd, PATIENCE_MS), ==, 1);
    join(peer);
    CHECK_THAT(FLUSHES(IDLE), ==, 1);
}

SCENARIO(a_poll_that_finds_nothing_flushes, .ways = POLL_CALLS, .profiles = "patient cork")
{
    struct link *link = link_holding(0);
    CHECK_THAT(poll_somehow(link->fd, 0), ==, 0);
    expect_delivered(link);
    CHECK_THAT(FLUSHES(IDLE), ==, 1);
}

/* Python does this before each send on a socket that has a timeout. */
SCENARIO(a_poll_for_room_ends_neither_the_batch_nor_the_reply, .ways = "poll __poll_chk",
         .profiles = "patient delay cork")
{
    struct link *link = link_open(LINK_NONBLOCKING);
    take_request(link);
    for (int i = 0; i < BURST; i++) {
        struct pollfd watched = {.fd = link->fd, .events = POLLOUT};
        CHECK_THAT(either_way("poll", "__poll_chk")
                       ? poll(&watched, 1, PATIENCE_MS)
                       : GLIBC(__poll_chk)(&watched, 1, PATIENCE_MS, sizeof watched),
                   ==, 1);
        CHECK_THAT(watched.revents, ==, POLLOUT);
        put(link, SMALL);
    }
    CHECK_THAT(undelivered(link), >=, (BURST - 1) * SMALL);
    MUST(poll(NULL, 0, 0));
    expect_delivered(link);
}

SCENARIO(a_poll_for_room_in_a_full_socket_finds_none)
{
    struct link *link = link_holding(LINK_NARROW | LINK_NONBLOCKING);
    struct pollfd watched = {.fd = link->fd, .events = POLLOUT};
    while (MUST(poll(&watched, 1, 50)))
        put(link, 100);
    CHECK_THAT(raw_poll(link->fd, POLLOUT), ==, 0);
    finish(link);
}

static int always_readable(void)
{
    int ends[2];
    MUST(pipe(ends));
    MUST(write(ends[1], "x", 1));
    return ends[0];
}

/* A broker polls once for each message that it fans out. */
SCENARIO(a_poll_that_returns_at_once_keeps_holding, .ways = POLL_CALLS, .profiles = "patient")
{
    int busy = always_readable();
    struct link *link = link_open(0);
    for (int turn = 0; turn < BURST; turn++) {
        put(link, SMALL);
        CHECK_THAT(poll_somehow(busy, PATIENCE_MS), ==, 1);
    }
    CHECK_THAT(undelivered(link), ==, link->written);
    finish(link);
    CHECK_THAT(TOTAL(SENDS), ==, 1);
    CHECK_THAT(FLUSHES(CLOSE), ==, 1);
}

/* With a fixed window, the last poll would flush all but the socket that the writer has taken. */
SCENARIO(the_window_grows_while_a_thread_with_many_sockets_stays_busy, .profiles = "defaults",
         .settings = "WRITEFOLD_BATCH_WRITES=0")
{
    enum {
        LINKS = 200,
        WINDOWS = 8,
    };
    skip_on(ON_TSAN, "a held write can cost more than a send there, and then earns no window");
    int busy = always_readable();
    struct link *links[LINKS];
    for (int i = 0; i < LINKS; i++)
        links[i] = link_open(0);
    int outlasted = 0;
    for (long since = now_ms(); outlasted < 2; CHECK(now_ms() - since < PATIENCE_MS)) {
        size_t earlier = links[0]->written;
        for (long until = LONG_MAX, now = 0; now < until;) {
            for (int i = 0; i < LINKS; i++)
                put(links[i], SMALL);
            now = now_ms();
            until = until < now + WINDOWS ? until : now + WINDOWS;
            CHECK_THAT(poll_somehow(busy, PATIENCE_MS), ==, 1);
        }
        outlasted = 0;
        for (int i = 0; i < LINKS; i++)
            outlasted += links[i]->written - undelivered(links[i]) <= earlier;
    }
    for (int i = 0; i < LINKS; i++)
        finish(links[i]);
}

SCENARIO(a_reply_leaves_at_the_end_of_the_turn_however_busy_the_loop_is, .ways = POLL_CALLS,
         .profiles = "patient delay cork")
{
    int busy = always_readable();
    struct link *link = link_open(0);
    take_request(link);
    hold(link);
    CHECK_THAT(poll_somehow(busy, PATIENCE_MS), ==, 1);
    expect_delivered(link);
    CHECK_THAT(FLUSHES(REPLY), ==, 1);
}

SCENARIO(every_read_call_makes_the_next_writes_a_reply, .ways = READ_CALLS, .profiles = "delay")
{
    struct link *link = link_open(LINK_NONBLOCKING);
    peer_send(link);
    CHECK_THAT(read_somehow(link->fd, &(char){0}, 1), ==, 1);
    hold(link);
    MUST(poll(NULL, 0, 0));
    expect_delivered(link);
}

/* A program that spins on its sockets has no other end of a turn. */
SCENARIO(a_reply_leaves_when_a_read_finds_no_further_request, .profiles = "patient delay cork")
{
    struct link *link = link_open(LINK_NONBLOCKING);
    take_request(link);
    hold(link);
    CHECK_FAILS(read(link->fd, &(char){0}, 1), EAGAIN);
    expect_delivered(link);
    CHECK_THAT(FLUSHES(REPLY), ==, 1);
}

static int other_listener;
static int other_pipe[2];

static void wake_when_all_has_come(struct link *link)
{
    expect_delivered(link);
    peer_dial(link_new(0), other_listener);
    MUST(RAW(write, other_pipe[1], "x", 1));
}

SCENARIO(a_thread_about_to_sleep_elsewhere_flushes,
         .ways = "sleep usleep nanosleep clock_nanosleep accept accept4 read_of_a_pipe",
         .profiles = "patient cork")
{
    struct timespec moment = {.tv_nsec = 1000000};
    other_listener = listen_on(0, 0);
    MUST(pipe(other_pipe));
    struct link *link = link_holding(0);
    pthread_t waker = start_thread(wake_when_all_has_come, link);
    if (way("sleep"))
        sleep(0);
    else if (way("usleep"))
        MUST(usleep(1000));
    else if (way("nanosleep"))
        MUST(nanosleep(&moment, NULL));
    else if (way("clock_nanosleep"))
        CHECK_THAT(clock_nanosleep(CLOCK_MONOTONIC, 0, &moment, NULL), ==, 0);
    else if (way("accept"))
        MUST(accept(other_listener, NULL, NULL));
    else if (way("accept4"))
        MUST(accept4(other_listener, NULL, NULL, 0));
    else if (way("read_of_a_pipe"))
        MUST(read(other_pipe[0], &(char){0}, 1));
    expect_delivered(link);
    join(waker);
    CHECK_THAT(FLUSHES(IDLE), ==, 1);
}

/* The shim may look before it waits; the look must not use up the program's sets or time. */
SCENARIO(a_wait_that_flushes_still_waits_its_time, .ways = POLL_CALLS, .profiles = "plain patient")
{
    struct link *link = link_holding(0);
    long started = now_ms();
    CHECK_THAT(poll_somehow(link->fd, 10), ==, 0);
    CHECK_THAT(now_ms() - started, >=, 10);
    expect_delivered(link);
}

static void overflow_a_fortified_call(struct link *link)
{
    char bytes[1];
    struct pollfd watched = {.fd = link->fd, .events = POLLIN};
    hold(link);
    peer_send(link);
    MUST(close(STDERR_FILENO));
    if (way("__read_chk"))
        __read_chk(link->fd, bytes, 2, sizeof bytes);
    else if (way("__recv_chk"))
        __recv_chk(link->fd, bytes, 2, sizeof bytes, 0);
    else if (way("__recvfrom_chk"))
        __recvfrom_chk(link->fd, bytes, 2, sizeof bytes, 0, NULL, NULL);
    else if (way("__poll_chk"))
        __poll_chk(&watched, 1, 0, 1);
    else if (way("__ppoll_chk"))
        __ppoll_chk(&watched, 1, NULL, NULL, 1);
}

SCENARIO(fortified_calls_still_check_their_buffers,
         .ways = "__read_chk __recv_chk __recvfrom_chk __poll_chk __ppoll_chk",
         .profiles = "plain patient")
{
    (void)GLIBC(__read_chk);
    CHECK_THAT(status_of(start_owner(overflow_a_fortified_call, link_new(0))) & 0x7f, ==, SIGABRT);
}
