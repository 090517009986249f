/* The tracer's replay and verdict, on made-up events whose times no machine can disturb. */
#include "common/numbers.h"
#include "ebpf/replay/observer.h"
#include "ebpf/report/verdict.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#define SEND (6 * MICROSECOND)
#define IN_LIBC 0x7000

static struct observer *observer;
static struct sample sample;
static uint64_t now;
static uint8_t next_flags;

static void inspect(void *context, uint32_t process, uint64_t address,
                    struct inspection *inspection)
{
    (void)context, (void)process, (void)address;
    inspection->libc[0] = (struct code_range){IN_LIBC, IN_LIBC + 1};
}

static void start(size_t most)
{
    observer_free(observer);
    observer = observer_new(most, inspect, NULL);
    sample = (struct sample){0};
    now = 1000 * SECOND;
}

static void happen(enum event_kind kind, uint32_t thread, uint32_t socket)
{
    bool is_write = kind == EVENT_WRITE;
    now += is_write ? SEND : 0;
    sample.counts.cpu.total_ns += is_write ? SEND : 0;
    sample.counts.protocols[PROTOCOL_TCP].count += is_write;
    sample.counts.packets.buckets[4] += is_write;
    observer_take(observer, &(struct event){.time = now,
                                            .address = IN_LIBC,
                                            .duration = is_write ? SEND : 0,
                                            .process = 1,
                                            .thread = thread,
                                            .socket = socket,
                                            .amount = 20,
                                            .segment_size = 1448,
                                            .kind = kind,
                                            .flags = EVENT_HOLDABLE | next_flags});
    next_flags = 0;
}

static void compute(uint64_t time)
{
    now += time;
    sample.counts.cpu.total_ns += time;
}

static const struct verdict *verdict(void)
{
    static struct verdict reached;
    sample.forecast = *observer_forecast(observer);
    verdict_reach(&reached, &sample, (struct subject){0});
    return &reached;
}

static int percent(double share)
{
    return (int)(100 * share + 0.5);
}

static void broadcast(uint32_t sockets, int messages, uint64_t work)
{
    for (int message = 0; message < messages; message++) {
        for (uint32_t socket = 1; socket <= sockets; socket++) {
            compute(work);
            happen(EVENT_WRITE, 1, socket);
        }
        happen(EVENT_TURN, 1, 0);
    }
}

/* One pass takes 14 ms as traced, so this merges only on a clock without the sends. */
TEST(a_saturated_broadcast_earns_a_long_window)
{
    start(10000);
    broadcast(2000, 200, MICROSECOND);
    assert_string_equal(verdict()->answer, "helps");
    assert_in_range(percent(verdict()->best->merged_share), 93, 99);
    assert_in_range(percent(verdict()->best->cpu_saved_share), 70, 86);
}

TEST(a_loop_that_mostly_computes_earns_none)
{
    start(10000);
    broadcast(200, 200, 10 * SEND);
    assert_in_range(percent(verdict()->predictions[0].merged_share), 0, 1);
}

/* As uvicorn does. The writer learns of the last write only at its next tick. */
TEST(a_loop_that_tidies_up_after_its_replies_keeps_holding)
{
    start(10000);
    for (uint32_t turn = 0; turn < 300; turn++) {
        for (uint32_t write = 0; write < 500; write++) {
            if (write % 50 == 0)
                happen(EVENT_READ, 1, 1 + write / 50);
            compute(SEND + MICROSECOND / 2);
            happen(EVENT_WRITE, 1, 1 + write / 50);
        }
        compute((600 + turn % 7 * 30) * MICROSECOND);
        happen(EVENT_TURN, 1, 0);
    }
    assert_in_range(percent(verdict()->predictions[0].merged_share), 95, 98);
}

TEST(a_sleep_parts_the_writes_of_two_threads)
{
    start(10000);
    for (uint32_t i = 0; i < 5000; i++) {
        happen(EVENT_WRITE, 1 + i % 2, 1);
        happen(EVENT_SLEEP, 1 + i % 2, 0);
    }
    assert_int_equal(percent(verdict()->predictions[0].merged_share), 0);
    assert_string_equal(verdict()->best->flags, "--mode delay --delay 1ms ");
}

TEST(short_connections_learn_from_each_other)
{
    start(10000);
    for (uint32_t socket = 1; socket <= 5000; socket++) {
        happen(EVENT_READ, 1, socket);
        happen(EVENT_WRITE, 1, socket);
        happen(EVENT_WRITE, 1, socket);
        happen(EVENT_CLOSE, 1, socket);
    }
    assert_in_range(percent(verdict()->predictions[0].merged_share), 48, 50);
}

TEST(lost_events_are_not_taken_for_a_long_wait)
{
    start(10000);
    for (int part = 0; part < 20; part++) {
        broadcast(200, 50, MICROSECOND);
        now += 90 * MILLISECOND;
        next_flags = EVENT_FOLLOWS_LOSS;
    }
    assert_in_range(percent(verdict()->predictions[0].merged_share), 95, 98);
}

TEST(any_events_keep_the_counts_consistent)
{
    /* So few that it starts afresh many times. */
    start(40);
    srandom(1);
    for (int i = 0; i < 300000; i++) {
        now += (uint64_t)random() % (i % 1000 ? 2 * SEND : 30 * MILLISECOND);
        observer_take(
            observer,
            &(struct event){.time = now,
                            .address = IN_LIBC,
                            .duration = random() % SEND,
                            .queued = random() % SEND,
                            .process = 1 + random() % 2,
                            .thread = 1 + random() % 3,
                            .socket = random() % (i % 500 ? 8 : 1000),
                            .amount = random() % (i % 9 ? 100 : 100000),
                            .path = random() % 3,
                            .segment_size = random() % 1500,
                            .kind = random() % 4 ? EVENT_WRITE : random() % (EVENT_STALL + 1),
                            .flags = i % 50 ? EVENT_HOLDABLE : random(),
                            .protocol = random() % PROTOCOL_COUNT,
                            .hindrance = random() % 3 ? 0 : random() % HINDRANCE_COUNT});
    }
    const struct forecast *forecast = observer_forecast(observer);
    for (unsigned plan = 0; plan < PLANS; plan++) {
        const struct tally *tally = &forecast->tallies[plan][PROTOCOL_TCP];
        assert_in_range(tally->sends, 1, tally->writes - 1);
        assert_int_equal(tally->writes, forecast->tallies[0][PROTOCOL_TCP].writes);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saturated_broadcast_earns_a_long_window),
        cmocka_unit_test(a_loop_that_mostly_computes_earns_none),
        cmocka_unit_test(a_loop_that_tidies_up_after_its_replies_keeps_holding),
        cmocka_unit_test(a_sleep_parts_the_writes_of_two_threads),
        cmocka_unit_test(short_connections_learn_from_each_other),
        cmocka_unit_test(lost_events_are_not_taken_for_a_long_wait),
        cmocka_unit_test(any_events_keep_the_counts_consistent),
    };
    return RUN_TESTS(tests, argc, argv);
}
