/* A lane's window through a thread's polls, on a fake clock and with a flush that sends nothing. */
#include "core/round.h"

#include "core/config.h"
#include "core/flush.h"
#include "core/thread.h"
#include "sys/clock.h"
#include "unit.h"

enum {
    SOCKETS = 4, /* too few for a round to measure its cost on the real clock */
    POLLS = 100,
};

struct config config;
_Thread_local struct thread this_thread;

static struct socket sockets[SOCKETS];
static struct lane lane;
static uint64_t now;
static uint64_t first_window;

int flush_socket(struct socket *socket, enum trigger trigger)
{
    (void)trigger;
    ready_remove(socket);
    return 0;
}

void flush_in_background(struct socket *socket, enum trigger trigger)
{
    flush_socket(socket, trigger);
}

static void hold_on_all(void)
{
    for (int i = 0; i < SOCKETS; i++)
        ready_add(&lane.lists[LIST_PRIVATE], &sockets[i], now);
}

static int start_afresh(void **unused)
{
    (void)unused;
    config.number[SETTING_MODE] = MODE_AUTO;
    config.number[SETTING_DELAY] = MICROSECOND;
    config.number[SETTING_MAX_DELAY] = SECOND;
    memset(&lane, 0, sizeof lane);
    memset(sockets, 0, sizeof sockets);
    now = SECOND;
    hold_on_all();
    first_window = round_window(&lane);
    return 0;
}

static void work_between_empty_polls(bool sleeps)
{
    for (int i = 0; i < POLLS; i++) {
        now += first_window / 2;
        round_catch_up(&lane, now);
        round_go_idle(&lane, sleeps);
        assert_int_equal(lane_length(&lane), 0);
        hold_on_all();
    }
}

TEST(a_poll_that_cannot_sleep_flushes_but_lets_the_window_grow)
{
    work_between_empty_polls(false);
    assert_int_equal(round_window(&lane), 8 * first_window);
}

TEST(a_sleep_starts_the_window_anew)
{
    work_between_empty_polls(false);
    work_between_empty_polls(true);
    assert_int_equal(round_window(&lane), first_window);
}

TEST(a_pause_with_nothing_held_counts_as_a_sleep)
{
    work_between_empty_polls(false);
    round_go_idle(&lane, false);
    now += 16 * first_window;
    hold_on_all();
    round_catch_up(&lane, now);
    assert_int_equal(round_window(&lane), first_window);
}

/* The writer ends four windows before the thread polls again. */
static void take_a_long_turn(void)
{
    for (int i = 0; i < 4; i++) {
        now += round_window(&lane);
        round_note_writing(&lane, now);
        round_open(&lane);
        assert_int_equal(round_flush_due(&lane), SOCKETS);
        hold_on_all();
    }
    round_catch_up(&lane, now);
}

TEST(the_window_grows_through_turns_that_outlast_it)
{
    for (int i = 0; i < POLLS; i++)
        take_a_long_turn();
    assert_int_equal(round_window(&lane), 8 * first_window);
}

TEST(a_long_turn_does_not_hide_the_pause_before_it)
{
    work_between_empty_polls(false);
    round_go_idle(&lane, false);
    now += 16 * first_window;
    hold_on_all();
    take_a_long_turn();
    assert_int_equal(round_window(&lane), first_window);
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_poll_that_cannot_sleep_flushes_but_lets_the_window_grow,
                               start_afresh),
        cmocka_unit_test_setup(the_window_grows_through_turns_that_outlast_it, start_afresh),
        cmocka_unit_test_setup(a_long_turn_does_not_hide_the_pause_before_it, start_afresh),
        cmocka_unit_test_setup(a_sleep_starts_the_window_anew, start_afresh),
        cmocka_unit_test_setup(a_pause_with_nothing_held_counts_as_a_sleep, start_afresh),
    };
    return RUN_TESTS(tests, count, words);
}
