/* Which sends are pushed past Nagle's algorithm, and which are left to it. */
#include "../support/all.h"

#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* As in a conversation: the peer acknowledges only after 40 ms. */
static struct link *link_with_late_acks(void)
{
    struct link *link = link_open(LINK_NAGLE);
    take_request(link);
    MUST(raw_set_option(link->peer, IPPROTO_TCP, TCP_QUICKACK, 0));
    return link;
}

/* It reads nothing, which would send an acknowledgement. */
static bool all_has_arrived(const struct link *link)
{
    int arrived = 0;
    MUST(RAW(ioctl, link->peer, FIONREAD, &arrived));
    return (size_t)arrived == link->written;
}

/* The kernel sends it too, only late. So each of these is tried until it is seen in time. */
static void expect_at_once(link_task *answer)
{
    for (long since = now_ms();; CHECK(keep_waiting(since))) {
        struct link *link = link_with_late_acks();
        long started = now_ms();
        answer(link);
        bool came_at_once = all_has_arrived(link) && now_ms() - started < 30;
        CHECK_THAT(get_option(link->fd, IPPROTO_TCP, TCP_NODELAY), ==, 0);
        finish(link);
        if (came_at_once)
            return;
    }
}

static void answer_large_then_small(struct link *link)
{
    put(link, LARGE);
    put(link, SMALL);
    MUST(poll(NULL, 0, 0));
}

SCENARIO(the_held_end_of_a_split_reply_is_pushed, .profiles = "patient delay")
{
    link_holding(0);
    expect_at_once(answer_large_then_small);
    CHECK_THAT(FLUSHES(REPLY), >, 0);
}

static void answer_in_two_parts(struct link *link)
{
    put(link, way("large") ? LARGE : SMALL);
    if (way("turn"))
        MUST(poll(NULL, 0, 0));
    if (way("sleep"))
        MUST(usleep(100));
    put(link, SMALL);
    if (way("read"))
        CHECK_FAILS(recv(link->fd, &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
    else if (way("yield"))
        MUST(sched_yield());
    else
        MUST(poll(NULL, 0, 0));
}

SCENARIO(the_direct_end_of_a_split_reply_is_pushed_with_no_writer,
         .ways = "large turn sleep read yield", .profiles = "defaults")
{
    int threads = thread_count();
    expect_at_once(answer_in_two_parts);
    CHECK_THAT(TOTAL(HELD_WRITES), ==, 0);
    CHECK_THAT(thread_count(), ==, threads);
}

/* The acknowledgement may come all the same, so it is tried until the write is seen to stay. */
SCENARIO(a_send_that_answers_nothing_is_left_to_nagle, .ways = "one_way corked switched_off",
         .profiles = "defaults")
{
    if (way("switched_off"))
        shim_set(SETTING_ENABLED, "0");
    bool has_stayed = false;
    for (long since = now_ms(); !has_stayed; CHECK(keep_waiting(since))) {
        struct link *link = way("one_way") ? link_open(LINK_NAGLE) : link_with_late_acks();
        MUST(raw_set_option(link->peer, IPPROTO_TCP, TCP_QUICKACK, 0));
        set_option(link->fd, IPPROTO_TCP, TCP_CORK, way("corked"));
        answer_in_two_parts(link);
        has_stayed = !all_has_arrived(link);
        finish(link);
    }
}
