/* A shard's window through a thread's polls, on a fake clock and with a flush that sends nothing.
 */
#include "writer/window.h"

#include "socket/flush.h"
#include "sys/clock.h"
#include "sys/live_settings.h"
#include "sys/thread.h"
#include "unit.h"

enum {
    SOCKETS = 4, /* too few for a round to measure its cost on the real clock */
    POLLS = 100,
};

struct live_settings live_settings;
_Atomic unsigned shard_end;
_Thread_local struct thread this_thread;

static struct socket sockets[SOCKETS];
static struct shard shard;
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

void socket_shut_bypass(struct socket *socket)
{
    fail_msg("the bypass of socket %p was open", (void *)socket);
}

static void hold_on_all(void)
{
    for (int i = 0; i < SOCKETS; i++)
        ready_add(&shard.lists[LIST_PRIVATE], &sockets[i], now);
}

static int start_afresh(void **unused)
{
    (void)unused;
    live_settings.number[SETTING_MODE] = MODE_AUTO;
    live_settings.number[SETTING_DELAY] = MICROSECOND;
    live_settings.number[SETTING_MAX_DELAY] = SECOND;
    memset(&shard, 0, sizeof shard);
    memset(sockets, 0, sizeof sockets);
    now = SECOND;
    hold_on_all();
    first_window = window_length(&shard);
    return 0;
}

static void work_between_empty_polls(bool sleeps)
{
    for (int i = 0; i < POLLS; i++) {
        now += first_window / 2;
        window_catch_up(&shard, now);
        window_go_idle(&shard, sleeps);
        assert_int_equal(shard_length(&shard), 0);
        hold_on_all();
    }
}

TEST(a_poll_that_cannot_sleep_flushes_but_lets_the_window_grow)
{
    work_between_empty_polls(false);
    assert_int_equal(window_length(&shard), 8 * first_window);
}

TEST(a_sleep_starts_the_window_anew)
{
    work_between_empty_polls(false);
    work_between_empty_polls(true);
    assert_int_equal(window_length(&shard), first_window);
}

TEST(a_pause_with_nothing_held_counts_as_a_sleep)
{
    work_between_empty_polls(false);
    window_go_idle(&shard, false);
    now += 16 * first_window;
    hold_on_all();
    window_catch_up(&shard, now);
    assert_int_equal(window_length(&shard), first_window);
}

/* The writer ends four windows before the thread polls again. */
static void take_a_long_turn(void)
{
    for (int i = 0; i < 4; i++) {
        now += window_length(&shard);
        window_note_writing(&shard, now);
        window_end(&shard);
        assert_int_equal(window_flush_due(&shard), SOCKETS);
        hold_on_all();
    }
    window_catch_up(&shard, now);
}

TEST(the_window_grows_through_turns_that_outlast_it)
{
    for (int i = 0; i < POLLS; i++)
        take_a_long_turn();
    assert_int_equal(window_length(&shard), 8 * first_window);
}

TEST(a_long_turn_does_not_hide_the_pause_before_it)
{
    work_between_empty_polls(false);
    window_go_idle(&shard, false);
    now += 16 * first_window;
    hold_on_all();
    take_a_long_turn();
    assert_int_equal(window_length(&shard), first_window);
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
