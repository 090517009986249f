/* A remainder is what the kernel refused of a flush. That is rare in life, so it is forced here. */
#include "../support/all.h"

#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define ENDINGS "close shutdown dup2 exec exit _exit"

static void inject_the_ways_fault(void)
{
    if (way("short"))
        inject("short=70");
    else if (way("EAGAIN"))
        inject("eagain=100,limit=5");
    else if (way("EINTR"))
        inject("eintr=100,limit=5");
    else if (way("ENOBUFS"))
        inject("enobufs=100,limit=5");
}

/* The program makes no further call: all retrying is the shim's. */
SCENARIO(a_flush_that_fails_for_a_while_is_completed, .ways = "short EAGAIN EINTR ENOBUFS",
         .profiles = "defaults delay merge writers", .faults = true)
{
    struct link *link = link_open(0);
    inject_the_ways_fault();
    do {
        hold(link);
        flush(link);
        expect_delivered(link);
    } while (!injected());
    finish(link);
}

SCENARIO(a_stream_is_intact_under_all_faults_at_once, .ways = "blocking nonblocking",
         .profiles = WITH_SHIM, .faults = true)
{
    bool blocks = either_way("blocking", "nonblocking");
    struct link *link = link_holding(blocks ? 0 : LINK_NONBLOCKING);
    inject("seed=1,short=30,eagain=10,eintr=10,enobufs=10,map=10");
    for (size_t i = 0; i < 400; i++) {
        size_t size = i % 16 ? 1 + i : LARGE;
        ssize_t sent = write(link->fd, upcoming(link), size);
        CHECK(sent == (ssize_t)size || (!blocks && (sent > 0 || errno == EAGAIN)));
        if (sent > 0)
            advance(link, (size_t)sent);
        undelivered(link);
    }
    inject("");
    CHECK_THAT(TOTAL(HELD_WRITES), >, 0);
    finish(link);
}

static void leave_remainder(struct link *link, const char *plan)
{
    hold(link);
    inject(plan);
    flush(link);
    CHECK_THAT(TOTAL(TAILS), >, 0);
}

static void write_on_a_copy(struct link *link)
{
    int copy = MUST(dup(link->fd));
    put_on(link, copy, SMALL);
    MUST(close(copy));
}

/* The kernel would take these at once, while the remainder still waits for its retry. */
SCENARIO(a_remainder_stays_ahead_of_later_writes,
         .ways = "write large_write sendfile splice sendmmsg SYS_write dup fork",
         .profiles = "delay", .faults = true)
{
    if (way("fork"))
        prepare_for_writers_in_children();
    struct link *link = link_open(0);
    leave_remainder(link, "eagain=100,limit=12");
    if (way("large_write"))
        put(link, LARGE);
    else if (way("dup"))
        write_on_a_copy(link);
    else if (way("fork"))
        expect_success(start_child(put_burst, link));
    else
        CHECK_THAT(write_somehow(link->fd, next_bytes(link, SMALL), SMALL), ==, SMALL);
    inject("");
    finish(link);
}

/* The socket is writable all along, so no edge would follow an EAGAIN. */
SCENARIO(a_write_behind_a_remainder_is_not_refused_by_a_writable_socket, .profiles = "delay",
         .faults = true)
{
    struct link *link = link_open(LINK_NONBLOCKING);
    leave_remainder(link, "eagain=100,limit=5");
    put(link, SMALL);
    finish(link);
}

static void write_past_the_parents_remainder(struct link *link)
{
    inject("");
    int fd = either_way("write", "dup") ? link->fd : MUST(dup(link->fd));
    (void)send(fd, next_bytes(link, SMALL), SMALL, MSG_NOSIGNAL);
}

/* The remainder stays the parent's, and the child cannot wait for it. */
SCENARIO(a_child_that_would_overtake_a_remainder_resets_instead, .ways = "write dup",
         .profiles = "delay", .faults = true)
{
    struct link *link = link_open(0);
    leave_remainder(link, "eagain=100");
    expect_success(start_child(write_past_the_parents_remainder, link));
    expect_reset(link);
    /* The fork waited in vain; this socket must not make the program wait again. */
    expect_demotion(DEMOTION_PROCESS);
    inject("");
}

static _Atomic pid_t waiting_thread;
static atomic_bool is_parked;

static void park(int number)
{
    (void)number;
    is_parked = true;
    AWAIT(!is_parked);
}

static void write_behind_the_remainder(struct link *link)
{
    waiting_thread = (pid_t)raw_thread_id();
    CHECK_THAT(send(link->fd, "secret", 6, MSG_NOSIGNAL), ==, -1);
}

/* A handler parks the waiting thread, so that it looks again only after the reuse. */
SCENARIO(a_write_that_waited_for_a_remainder_does_not_reach_the_numbers_next_owner,
         .ways = "closed closed_beside_a_copy", .profiles = "delay", .faults = true)
{
    skip_on(ON_TSAN,
            "ThreadSanitizer reports the close of a descriptor in use, which is the point");
    struct link *next = link_new(0);
    int listener = listen_on(0, 0);
    struct link *old = link_from(listener);
    leave_remainder(old, "eagain=100");
    on_signal(SIGUSR1, park, SA_RESTART);
    pthread_t thread = start_thread(write_behind_the_remainder, old);
    AWAIT(waiting_thread && times_asleep(waiting_thread) > 20);
    MUST(RAW(tkill, waiting_thread, SIGUSR1));
    AWAIT(is_parked);

    if (either_way("closed_beside_a_copy", "closed")) {
        inject("");
        MUST(dup(old->fd));
    }
    MUST(close(old->fd));
    inject("");
    link_accept(next, listener);
    CHECK_THAT(next->fd, ==, old->fd);
    is_parked = false;
    join(thread);
    finish(next);
}

/* As a system-wide tcp_notsent_lowat does: the kernel refuses although its buffer has room. */
static void leave_real_remainder(struct link *link)
{
    set_option(link->fd, SOL_SOCKET, SO_SNDBUF, 200000);
    hold(link);
    MUST(raw_set_option(link->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1));
    while (!TOTAL(TAILS)) {
        for (int i = 0; i < BURST; i++)
            put(link, 1000);
        flush(link);
    }
}

SCENARIO(a_real_remainder_leaves_when_the_peer_reads, .profiles = "delay", .tcp_only = true)
{
    struct link *link = link_open(LINK_NARROW | LINK_NONBLOCKING);
    leave_real_remainder(link);
    expect_delivered(link);
    AWAIT(FLUSHES(RETRY) > 0);
    finish(link);
}

static void change_user(int number)
{
    (void)number;
    MUST(seteuid(geteuid()));
}

/* The change stops the writer, and a handler cannot start another. */
SCENARIO(a_remainder_is_not_left_without_a_writer, .profiles = "delay", .tcp_only = true)
{
    struct link *link = link_open(LINK_NARROW | LINK_NONBLOCKING);
    leave_real_remainder(link);
    on_signal(SIGUSR1, change_user, 0);
    MUST(RAW(kill, getpid(), SIGUSR1));
    MUST(usleep(1));
    expect_delivered(link);
}

/* The retry must not use up the one edge that the program is waiting for. */
SCENARIO(an_edge_follows_a_write_refused_behind_a_remainder, .profiles = "delay", .tcp_only = true)
{
    struct link *link = link_open(LINK_NARROW | LINK_NONBLOCKING);
    int poller = MUST(epoll_create1(0));
    struct epoll_event event = {.events = EPOLLOUT | EPOLLET};
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, link->fd, &event));
    CHECK_THAT(epoll_wait(poller, &event, 1, 0), ==, 1);
    leave_real_remainder(link);
    fill(link);
    AWAIT((undelivered(link), epoll_wait(poller, &event, 1, 0) == 1));
    finish(link);
}

static void end_somehow(struct link *link)
{
    if (way("close"))
        MUST(close(link->fd));
    else if (way("shutdown"))
        CHECK(shutdown(link->fd, SHUT_WR) == 0 || DROPPED(TIMEOUT) > 0);
    else if (way("dup2"))
        MUST(dup2(STDIN_FILENO, link->fd));
    else if (way("exec"))
        MUST(execl("/bin/true", "true", NULL));
    else if (way("exit"))
        exit(EXIT_SUCCESS);
    else if (way("_exit"))
        _exit(EXIT_SUCCESS);
}

static void end_with_real_remainder(struct link *link)
{
    leave_real_remainder(link);
    end_somehow(link);
    raw_exit(EXIT_SUCCESS);
}

/* The peer reads only after the process has gone, so waiting alone would not do. */
SCENARIO(a_real_remainder_is_forced_into_the_kernel_at_the_end, .ways = ENDINGS,
         .profiles = "delay", .tcp_only = true)
{
    struct link *link = link_new(LINK_NARROW | LINK_NONBLOCKING);
    expect_success(start_owner(end_with_real_remainder, link));
    expect_end(link);
}

static void end_with_one_refusal(struct link *link)
{
    hold(link);
    inject("eagain=100,limit=1");
    end_somehow(link);
    CHECK_THAT(injected(), ==, 1);
    raw_exit(EXIT_SUCCESS);
}

SCENARIO(a_flush_refused_at_the_end_is_retried, .ways = ENDINGS, .profiles = "delay",
         .faults = true)
{
    struct link *link = link_new(0);
    expect_success(start_owner(end_with_one_refusal, link));
    expect_end(link);
}

/* A clean end of the stream would pass a truncated reply for a whole one. */
SCENARIO(a_remainder_refused_throughout_a_close_resets_and_is_counted,
         .ways = "close shutdown dup2", .profiles = "defaults delay merge writers", .faults = true)
{
    earn_a_writer();
    struct link *link = link_open(0);
    inject("eagain=100");
    /* Only one: a second could find a remainder already, and block behind it. */
    put(link, SMALL);
    end_somehow(link);
    expect_reset(link);
    CHECK_THAT(DROPPED(TIMEOUT), ==, SMALL);
}

enum {
    STUCK_LINKS = 6, /* at 2 s each they would outlast the test's patience */
};

SCENARIO(remainders_refused_throughout_an_exit_reset_after_one_wait_for_all, .ways = "exit exec",
         .profiles = "delay", .faults = true)
{
    struct link *links[STUCK_LINKS];
    for (int i = 0; i < STUCK_LINKS; i++)
        links[i] = link_new(0);
    pid_t child = MUST(fork());
    if (child == 0) {
        for (int i = 0; i < STUCK_LINKS; i++) {
            link_connect(links[i]);
            hold(links[i]);
        }
        inject("eagain=100");
        end_somehow(NULL);
    }
    expect_success(child);
    for (int i = 0; i < STUCK_LINKS; i++)
        expect_reset(links[i]);
}

/* SO_SNDBUF is capped by wmem_max, so setting it can shrink a buffer that has tuned itself. */
SCENARIO(forcing_a_remainder_does_not_shrink_the_send_buffer, .profiles = "delay", .faults = true)
{
    struct link *link = link_holding(0);
    /* Where the cap is high, only root can get a buffer above it. */
    raw_set_option(link->fd, SOL_SOCKET, SO_SNDBUFFORCE, 256 << 20);
    int before = get_option(link->fd, SOL_SOCKET, SO_SNDBUF);
    hold(link);
    inject("eagain=100,limit=1");
    MUST(shutdown(link->fd, SHUT_WR));
    CHECK_THAT(injected(), ==, 1);
    CHECK_THAT(get_option(link->fd, SOL_SOCKET, SO_SNDBUF), >=, before);
    expect_end(link);
}
