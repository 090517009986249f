/* The life of the background writers, and how several of them share the work. */
#include "../support/all.h"
#include "../support/capabilities.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WRITERS = 4, /* in the profile "writers" */
};

SCENARIO(no_writer_starts_before_it_is_needed, .profiles = WITH_SHIM)
{
    int before = thread_count();
    CHECK_THAT(write(STDOUT_FILENO, "\n", 1), ==, 1);
    MUST(poll(NULL, 0, 1));
    CHECK_THAT(thread_count(), ==, before);
    CHECK_THAT(writer_count(), ==, 0);
    link_holding(0);
    AWAIT(writer_count() > 0);
}

SCENARIO(a_few_writes_now_and_then_get_no_writer, .profiles = "defaults")
{
    int before = thread_count();
    struct link *link = link_open(0);
    for (int event = 0; event < 100; event++) {
        put(link, SMALL);
        put(link, SMALL);
        CHECK_THAT(undelivered(link), ==, 0);
        MUST(usleep(2000));
    }
    CHECK_THAT(thread_count(), ==, before);
    hold(link);
    finish(link);
}

SCENARIO(the_writer_ends_when_merging_no_longer_pays_for_it, .profiles = "defaults")
{
    struct link *link = link_holding(0);
    AWAIT(writer_count() > 0);
    for (long since = now_ms(); writer_count(); CHECK(now_ms() - since < PATIENCE_MS)) {
        put(link, SMALL);
        put(link, SMALL);
        MUST(usleep(20000));
        expect_delivered(link);
    }
    hold(link);
    finish(link);
}

static void hold_and_do_nothing(struct link *link)
{
    hold(link);
    expect_delivered(link);
}

SCENARIO(the_writer_ends_the_window_whatever_the_program_does, .ways = "parent child",
         .profiles = "defaults delay merge cork writers", .settings = "WRITEFOLD_DELAY=5ms")
{
    if (way("child"))
        prepare_for_writers_in_children();
    struct link *link = link_open(0);
    hold_and_do_nothing(link);
    AWAIT(FLUSHES(WINDOW) > 0);
    /* The parent's writer is not in the child. */
    if (either_way("child", "parent"))
        expect_success(start_child(hold_and_do_nothing, link));
    finish(link);
}

static void hold_and_end_the_thread(struct link *link)
{
    hold(link);
    pthread_exit(NULL);
}

/* A process ends with its last thread, which must not be a writer that waits for ever. */
SCENARIO(the_process_ends_after_pthread_exit_in_main, .profiles = "plain delay writers")
{
    skip_on(ON_TSAN, "ThreadSanitizer's own thread keeps the process alive");
    struct link *link = link_new(0);
    expect_success(start_owner(hold_and_end_the_thread, link));
    expect_end(link);
}

SCENARIO(an_idle_process_has_no_writer_and_no_queue_memory, .profiles = "defaults writers")
{
    struct link *link = link_open(0);
    hold_and_do_nothing(link);
    AWAIT(writer_count() > 0);
    AWAIT((raw_sleep_ms(20), writer_count() == 0));
    CHECK_THAT(GAUGE(QUEUE_MEMORY), ==, 0);
    hold_and_do_nothing(link);
    finish(link);
}

/* The sum of the times that each writer has gone to sleep, once it has stopped changing. */
static long sleeps_when_settled(void)
{
    long before = -1;
    for (long since = now_ms();; raw_sleep_ms(5)) {
        pid_t writers[WRITERS_MAX];
        long sleeps = 0;
        for (int i = find_writers(writers) - 1; i >= 0; i--)
            sleeps += times_asleep(writers[i]);
        if (sleeps == before)
            return sleeps;
        before = sleeps;
        CHECK(keep_waiting(since));
    }
}

SCENARIO(a_writer_with_nothing_to_do_sleeps, .profiles = "defaults merge writers")
{
    hold_and_do_nothing(link_open(0));
    long before = sleeps_when_settled();
    raw_sleep_ms(100);
    /* A writer that ticked would have woken a hundred times. */
    CHECK_THAT(sleeps_when_settled() - before, <, 10);
}

static struct link *link_with_all_writers_up(void)
{
    struct link *link = link_open(0);
    hold_and_do_nothing(link);
    AWAIT(writer_count() == WRITERS);
    sleeps_when_settled();
    return link;
}

/* The first write finds all writers parked; the second, all but one that is stuck in its send. */
SCENARIO(a_wake_up_reaches_one_writer, .profiles = "writers", .faults = true,
         .settings = QUEUE_AT_ONCE)
{
    enum {
        ROUNDS = 4
    };
    /* A writer with capabilities also wakes by the clock, to see whether they were dropped. */
    struct capabilities none = {.header = {CAPABILITIES_VERSION}};
    MUST(RAW(capset, none.header, none.sets));
    struct link *first = link_with_all_writers_up();
    struct link *second = link_open(0);
    long before = TOTAL(WRITER_WAKEUPS);
    uint64_t in_kernel = shim_counters().held_in_kernel;
    for (int round = 0; round < ROUNDS; round++) {
        inject("stall=100,limit=1");
        put(first, SMALL);
        AWAIT(injected() == 1);
        put(second, SMALL);
        expect_delivered(first);
        expect_delivered(second);
        sleeps_when_settled();
    }
    CHECK(shim_counters().held_in_kernel == in_kernel);
    /* Waking all would give at least WRITERS for each round. */
    CHECK_THAT(TOTAL(WRITER_WAKEUPS) - before, >=, ROUNDS);
    CHECK_THAT(TOTAL(WRITER_WAKEUPS) - before, <, ROUNDS * WRITERS);
}

/* While the first writer sleeps in its send, a second would repeat its bytes or pass them. */
SCENARIO(a_socket_has_one_writer_at_a_time, .profiles = "writers", .faults = true,
         .settings = QUEUE_AT_ONCE)
{
    struct link *link = link_with_all_writers_up();
    inject("stall=100,limit=1");
    put_burst(link);
    AWAIT(injected() == 1);
    for (int i = 0; i < 20; i++) {
        put(link, SMALL);
        raw_sleep_ms(1);
    }
    expect_delivered(link);
    finish(link);
}

SCENARIO(competing_writers_send_each_byte_once, .profiles = "writers defaults",
         .settings = "WRITEFOLD_WRITERS=8")
{
    enum {
        LINKS = 50
    };
    struct link *links[LINKS];
    long written = 0;
    for (int i = 0; i < LINKS; i++)
        links[i] = link_open(0);
    for (int round = 0; round < 20 * LINKS; round++)
        put_burst(links[round % LINKS]);
    for (int i = 0; i < LINKS; i++) {
        expect_delivered(links[i]);
        written += (long)links[i]->written;
        finish(links[i]);
    }
    CHECK_THAT(TOTAL(SENT_BYTES), ==, written);
    CHECK_THAT(TOTAL(SENDS), <, TOTAL(WRITES));
}

SCENARIO(a_stalled_socket_holds_up_no_other, .ways = "full refusing",
         .profiles = "defaults merge writers", .faults = true)
{
    earn_a_writer();
    struct link *stalled = link_open(LINK_NARROW);
    if (way("full")) {
        fill(stalled);
    } else if (way("refusing")) {
        char plan[32];
        snprintf(plan, sizeof plan, "eagain=100,fd=%d", stalled->fd);
        inject(plan);
        put(stalled, SMALL);
        AWAIT(TOTAL(TAILS) > 0);
    }
    struct link *lively = link_open(0);
    for (int round = 0; round < 5; round++)
        hold_and_do_nothing(lively);
    inject("");
    expect_delivered(stalled);
}

/* The slow send lasts only FAULT_STALL_MS, so a busy machine may need several tries. */
SCENARIO(a_writer_stuck_in_a_send_holds_up_no_other_socket, .profiles = "writers", .faults = true,
         .settings = QUEUE_AT_ONCE)
{
    struct link *lively = link_with_all_writers_up();
    struct link *slow = link_open(0);
    char plan[32];
    snprintf(plan, sizeof plan, "stall=100,fd=%d", slow->fd);
    bool overtook = false;
    for (long since = now_ms(); !overtook; CHECK(keep_waiting(since))) {
        inject(plan);
        put(slow, SMALL);
        AWAIT(injected() > 0);
        put_burst(lively);
        expect_delivered(lively);
        overtook = undelivered(slow) > 0;
        expect_delivered(slow);
    }
}

/* On one core, a saturated thread would otherwise keep the writer from ending its window. */
SCENARIO(a_busy_thread_ends_its_own_window_when_the_writer_cannot, .profiles = "defaults",
         .settings = QUEUE_AT_ONCE, .faults = true)
{
    int busy[2];
    MUST(pipe(busy));
    MUST(write(busy[1], "x", 1));
    bool overtook = false;
    for (long since = now_ms(); !overtook; CHECK(keep_waiting(since))) {
        struct link *lively = link_holding(0);
        struct link *slow = link_holding(0);
        expect_delivered(lively);
        expect_delivered(slow);
        char plan[32];
        snprintf(plan, sizeof plan, "stall=100,fd=%d", slow->fd);
        inject(plan);
        put(slow, SMALL);
        AWAIT(injected() > 0 || !undelivered(slow));
        hold(lively);
        AWAIT(poll_somehow(busy[0], PATIENCE_MS) == 1 && !undelivered(lively));
        overtook = undelivered(slow) > 0;
        inject("");
        finish(slow);
        finish(lively);
    }
}
