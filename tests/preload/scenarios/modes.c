/* What sets each mode apart, and how `auto` learns where holding gains nothing. */
#include "../support/all.h"

#include <sys/eventfd.h>
#include <unistd.h>

SCENARIO(delay_holds_pushed_data_while_the_program_idles, .profiles = "delay")
{
    struct link *link = link_open(0);
    for (int turn = 0; turn < BURST; turn++) {
        put(link, SMALL);
        MUST(turn % 2 ? poll(NULL, 0, 1) : usleep(1000));
    }
    CHECK_THAT(undelivered(link), ==, link->written);
    finish(link);
}

SCENARIO(delay_waits_the_whole_window, .profiles = "delay", .settings = "WRITEFOLD_DELAY=50ms")
{
    struct link *link = link_open(0);
    long started = now_ms();
    hold(link);
    expect_delivered(link);
    CHECK_THAT(now_ms() - started, >=, 50);
}

SCENARIO(delay_does_not_hold_up_handshakes_made_in_turn, .profiles = "delay")
{
    for (int i = 0; i < 50; i++) {
        struct link *link = link_open(0);
        take_request(link);
        put(link, SMALL);
        MUST(poll(NULL, 0, 0));
        expect_delivered(link);
    }
    CHECK_THAT(TOTAL(WRITES), ==, 50);
}

SCENARIO(merge_sends_from_the_writer_without_waiting_for_the_window, .profiles = "merge writers",
         .settings = "WRITEFOLD_DELAY=600s")
{
    struct link *link = link_open(0);
    for (long writes = 1; writes <= BURST; writes++) {
        put(link, SMALL);
        expect_delivered(link);
        AWAIT(TOTAL(HELD_WRITES) == writes);
    }
    CHECK_THAT(FLUSHES(WINDOW), ==, BURST);
}

SCENARIO(cork_keeps_the_bytes_in_the_kernel, .profiles = "cork")
{
    struct link *link = link_holding(0);
    CHECK_THAT(TOTAL(SENDS), ==, link->writes);
    CHECK_THAT(TOTAL(SENT_BYTES), ==, link->written);
    CHECK_THAT(GAUGE(QUEUE_MEMORY), ==, 0);
    finish(link);
}

/* The kernel's timer would send them too, only late. A busy machine may need several tries. */
SCENARIO(cork_pushes_at_a_flush, .ways = "nodelay nagle", .profiles = "cork")
{
    for (long since = now_ms();; CHECK(keep_waiting(since))) {
        struct link *link = link_open(either_way("nodelay", "nagle") ? 0 : LINK_NAGLE);
        long started = now_ms();
        hold(link);
        MUST(poll(NULL, 0, 0));
        expect_delivered(link);
        if (now_ms() - started < CORK_LASTS_MS)
            return;
    }
}

static void write_alone_in_each_turn(struct link *link)
{
    for (int turn = 0; turn < BURST; turn++) {
        put(link, SMALL);
        MUST(poll(NULL, 0, 1));
    }
}

SCENARIO(a_socket_goes_direct_after_lone_writes_and_holds_again_at_a_run,
         .profiles = "patient cork")
{
    struct link *link = link_open(0);
    for (int round = 0; round < 2; round++) {
        write_alone_in_each_turn(link);
        CHECK(GAUGE(SOCKETS_DIRECT) == 1 && GAUGE(SOCKETS_HOLDING) == 0);
        put(link, SMALL);
        expect_delivered(link);

        hold(link);
        CHECK(GAUGE(SOCKETS_DIRECT) == 0 && GAUGE(SOCKETS_HOLDING) == 1);
        MUST(poll(NULL, 0, 1));
    }
    finish(link);
    CHECK(GAUGE(SOCKETS_DIRECT) == 0 && GAUGE(SOCKETS_HOLDING) == 0);
}

enum {
    STALE_EVENTS = 900,
    PAGES_READ = 256,
    OTHER_LINKS = 16, /* for fewer sends, the shim does not ask whether a poll would sleep */
};

/* epoll checks each of these again, only to find that it is no longer ready. */
static void make_stale(const int *events)
{
    uint64_t count = 1;
    for (int i = 0; i < STALE_EVENTS; i++) {
        MUST(RAW(write, events[i], &count, sizeof count));
        MUST(RAW(read, events[i], &count, sizeof count));
    }
}

static int watch_new_event(int poller, unsigned count)
{
    int event = MUST(eventfd(count, 0));
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, event, &(struct epoll_event){.events = EPOLLIN}));
    return event;
}

/* Each byte costs a page fault. */
static void read_into_new_pages(struct link *source)
{
    struct iovec parts[PAGES_READ];
    size_t page = (size_t)getpagesize();
    char *pages = shared_memory(PAGES_READ * page);
    for (size_t i = 0; i < PAGES_READ; i++)
        parts[i] = (struct iovec){pages + i * page, 1};
    MUST(RAW(write, source->peer, upcoming(source), PAGES_READ));
    AWAIT(raw_poll(source->fd, POLLIN));
    CHECK_THAT(readv(source->fd, parts, PAGES_READ), ==, PAGES_READ);
}

/* In a saturated server these take as long as a short sleep. */
SCENARIO(a_slow_call_that_does_not_sleep_does_not_end_a_run, .ways = "epoll_wait read",
         .profiles = "patient")
{
    static int events[STALE_EVENTS];
    struct epoll_event ready[2]; /* with room for only one, epoll would stop at the first */
    struct link *source = link_open(LINK_NONBLOCKING);
    int poller = MUST(epoll_create1(0));
    for (int i = 0; i < STALE_EVENTS; i++)
        events[i] = watch_new_event(poller, 0);
    watch_new_event(poller, 1);

    struct link *link = link_open(0);
    write_alone_in_each_turn(link);
    CHECK_THAT(GAUGE(SOCKETS_DIRECT), ==, 1);
    struct link *others[OTHER_LINKS];
    for (int i = 0; i < OTHER_LINKS; i++) {
        others[i] = link_open(0);
        write_alone_in_each_turn(others[i]);
    }
    for (int turn = 0; turn < BURST; turn++) {
        for (int i = 0; i < OTHER_LINKS; i++)
            put(others[i], SMALL);
        put(link, SMALL);
        make_stale(events);
        if (either_way("epoll_wait", "read"))
            CHECK_THAT(epoll_wait(poller, ready, 2, PATIENCE_MS), ==, 1);
        else
            read_into_new_pages(source);
    }
    CHECK_THAT(undelivered(link), >=, BURST / 2 * SMALL);
    finish(link);
}

/* Connections that carry one write each are gone before they could learn. */
SCENARIO(a_new_socket_starts_from_what_the_last_one_learnt, .profiles = "patient")
{
    for (int i = 0; i < 2 * BURST; i++) {
        struct link *link = link_open(0);
        put(link, SMALL);
        finish(link);
    }
    CHECK_THAT(TOTAL(HELD_WRITES), >, 0);
    CHECK_THAT(TOTAL(HELD_WRITES), <, BURST);
    finish(link_holding(0));
}

SCENARIO(requests_with_one_write_each_are_no_run, .profiles = "patient")
{
    struct link *link = link_open(0);
    write_alone_in_each_turn(link);
    long held = TOTAL(HELD_WRITES);
    CHECK_THAT(held, >, 0);
    for (int request = 0; request < BURST; request++) {
        take_request(link);
        put(link, SMALL);
        expect_delivered(link);
    }
    CHECK_THAT(TOTAL(HELD_WRITES), ==, held);
}

SCENARIO(a_server_whose_replies_are_whole_never_gets_a_writer, .profiles = "patient cork")
{
    int threads = thread_count();
    struct link *link = link_open(0);
    for (int request = 0; request < BURST; request++) {
        take_request(link);
        put(link, SMALL);
        expect_delivered(link);
    }
    CHECK_THAT(thread_count(), ==, threads);
    take_request(link);
    put_burst(link);
    finish(link);
    CHECK_THAT(TOTAL(HELD_WRITES), ==, BURST - 1);
}

/* As in lock-step with a thread that spins, or waits for a mutex: no hook ends its turn. */
SCENARIO(a_thread_whose_batches_keep_waiting_for_the_window_stops_holding, .profiles = "defaults")
{
    enum {
        ROUNDS = 100
    };
    earn_a_writer();
    struct link *link = link_open(0);
    long before = FLUSHES(WINDOW);
    for (int round = 0; round < ROUNDS; round++) {
        put(link, SMALL);
        put(link, SMALL);
        expect_delivered(link);
    }
    CHECK_THAT(FLUSHES(WINDOW), >, before);
    CHECK_THAT(FLUSHES(WINDOW), <, before + ROUNDS / 4);
    hold(link);
    finish(link);
}
