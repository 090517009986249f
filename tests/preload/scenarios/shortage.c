/* With no memory or no thread to be had, writes go direct. */
#include "../support/all.h"

#include <unistd.h>

SCENARIO(without_memory_writes_go_direct, .ways = "for_the_table for_a_queue",
         .profiles = "patient delay merge writers", .faults = true)
{
    if (way("for_the_table"))
        inject("map=100");
    struct link *link = link_open(0);
    if (way("for_a_queue"))
        inject("map=100");
    expect_direct(link);
    CHECK_THAT(injected(), >, 0);
    finish(link);

    inject("");
    finish(link_holding(0));
}

SCENARIO(a_queue_that_cannot_grow_keeps_its_order, .profiles = "delay", .faults = true,
         .settings = "WRITEFOLD_BATCH_BYTES=8m WRITEFOLD_BATCH_WRITES=0")
{
    struct link *link = link_holding(0);
    inject("map=100");
    while (!injected()) {
        put(link, 4000);
        undelivered(link);
    }
    put_burst(link);
    finish(link);
}

/* Nothing would bound the delay of a held write. */
SCENARIO(without_a_thread_writes_go_direct_until_there_is_one,
         .profiles = "patient delay merge cork writers", .faults = true)
{
    inject("thread=100");
    struct link *link = link_open(0);
    expect_direct(link);
    CHECK_THAT(injected(), >, 0);

    inject("");
    AWAIT((put_burst(link), undelivered(link), writer_count() > 0));
    hold(link);
    finish(link);
}

SCENARIO(one_writer_is_enough_when_the_others_cannot_start, .profiles = "merge", .faults = true)
{
    struct link *link = link_holding(0);
    inject("thread=100");
    shim_set(SETTING_WRITERS, "4");
    AWAIT((hold(link), injected() > 0));
    hold(link);
    expect_delivered(link);
}

SCENARIO(past_the_memory_cap_writes_go_direct, .profiles = "delay",
         .settings = "WRITEFOLD_MEMORY=512k")
{
    enum {
        LINKS = 40,
        CAP = 512 << 10,
    };
    struct link *links[LINKS];
    size_t held = 0;
    for (int i = 0; i < LINKS; i++) {
        links[i] = link_open(0);
        for (int writes = 0; writes < 10; writes++)
            put(links[i], 3000);
        CHECK_THAT(GAUGE(QUEUE_MEMORY), <=, CAP);
    }
    for (int i = 0; i < LINKS; i++)
        held += undelivered(links[i]);
    CHECK_THAT(held, >, 0);
    CHECK_THAT(held, <=, CAP);
    for (int i = 0; i < LINKS; i++)
        finish(links[i]);
}

SCENARIO(with_a_cap_of_zero_nothing_is_held, .profiles = "delay", .settings = "WRITEFOLD_MEMORY=0")
{
    expect_direct(link_open(0));
    CHECK_THAT(GAUGE(QUEUE_MEMORY), ==, 0);
}
