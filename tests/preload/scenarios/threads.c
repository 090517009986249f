/* Several threads at one socket, and threads that end or are cancelled in a write. */
#include "../support/all.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    THREADS = 4,
    RECORDS = 2000, /* in all they fit the kernel's buffer: when it is full, it splits writes too */
};

static void write_records(struct link *link)
{
    static atomic_int next_source;
    int source = next_source++;
    for (int i = 0; i < RECORDS; i++)
        put_record(link, source, i % 200 == 199 ? LARGE : 1 + (size_t)i % 40);
}

SCENARIO(writes_of_several_threads_stay_whole_and_in_order)
{
    struct link *link = link_for_records();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(write_records, link);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
    finish_records(link);
}

/* A queue for each thread would lose this order. There are more threads than shards. */
SCENARIO(threads_that_follow_each_other_keep_their_order)
{
    struct link *link = link_holding(0);
    for (int i = 0; i < SHARDS + 2; i++) {
        join(start_thread(put_burst, link));
        put(link, SMALL);
        undelivered(link);
    }
    finish(link);
}

static void write_while_cancelled(struct link *link)
{
    pthread_cancel(pthread_self());
    write_somehow(link->fd, upcoming(link), SMALL);
    FAIL("the write was no cancellation point");
}

/* A held write makes no system call, so a thread that only writes could never be cancelled. */
SCENARIO(a_held_write_is_a_cancellation_point, .ways = "write writev send sendto sendmsg")
{
    struct link *link = link_holding(0);
    join(start_thread(write_while_cancelled, link));
    hold(link);
    finish(link);
}

static void write_for_ever(struct link *link)
{
    for (;;) {
        /* Where cancellation strikes after the kernel took the bytes, the caller cannot know. */
        ssize_t sent = write(link->fd, upcoming(link), SMALL);
        advance(link, (size_t)MUST(sent));
    }
}

static pthread_t start_blocked_thread(struct link *link)
{
    pthread_t thread = start_thread(write_for_ever, link);
    size_t before;
    do {
        before = link->written;
        raw_sleep_ms(10);
    } while (before != link->written || (raw_poll(link->fd, POLLOUT) & POLLOUT));
    return thread;
}

SCENARIO(a_thread_cancelled_in_a_blocked_write_leaves_no_lock_behind)
{
    struct link *link = link_holding(LINK_NARROW);
    pthread_t thread = start_blocked_thread(link);
    CHECK_THAT(pthread_cancel(thread), ==, 0);
    join(thread);
    MUST(shutdown(link->fd, SHUT_WR));
    AWAIT(undelivered(link) == 0 || link->received > link->written);
}

static void write_until_refused(struct link *link)
{
    while (send(link->fd, upcoming(link), LONGEST, MSG_NOSIGNAL) > 0)
        continue;
    CHECK_THAT(errno, ==, EPIPE);
}

/* Servers end a stuck sender so. It must not hold the socket's lock while it sleeps. */
SCENARIO(shutdown_wakes_a_thread_that_is_blocked_in_a_write)
{
    struct link *link = link_holding(LINK_NARROW);
    pthread_t thread = start_thread(write_until_refused, link);
    AWAIT(!(raw_poll(link->fd, POLLOUT) & POLLOUT));
    MUST(shutdown(link->fd, SHUT_RDWR));
    join(thread);
}

static void read_one_byte(struct link *link)
{
    CHECK_THAT(read(link->fd, &(char){0}, 1), ==, 1);
}

SCENARIO(a_thread_blocked_in_a_read_does_not_hold_up_writes)
{
    struct link *link = link_holding(0);
    pthread_t reader = start_thread(read_one_byte, link);
    raw_sleep_ms(5);
    put_burst(link);
    flush(link);
    expect_delivered(link);
    MUST(RAW(write, link->peer, "?", 1));
    join(reader);
    finish(link);
}

static void *write_on_a_small_stack(void *link)
{
    hold(link);
    put(link, LARGE);
    MUST(poll(NULL, 0, 0));
    return NULL;
}

/* The shim's frames and thread-local data come out of a stack that the program has measured. */
SCENARIO(the_shim_fits_a_small_stack)
{
    skip_on(ON_ASAN | ON_TSAN, "the sanitizers need large stacks");
    long least = sysconf(_SC_THREAD_STACK_MIN);
    size_t for_the_test = 24 << 10;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK_THAT(pthread_attr_setstacksize(&attributes, (size_t)least + for_the_test), ==, 0);
    struct link *link = link_open(0);
    pthread_t thread;
    CHECK_THAT(pthread_create(&thread, &attributes, write_on_a_small_stack, link), ==, 0);
    join(thread);
    finish(link);
}
