/* The policy, on a fake clock. */
#include "policy/decide.h"

#include "unit.h"

#include <string.h>

static struct policy policy;
static struct policy_write next;
static bool nagle;

static int start_afresh(__attribute__((unused)) void **state)
{
    memset(&policy, 0, sizeof policy);
    next = (struct policy_write){.mode = MODE_AUTO,
                                 .small = true,
                                 .can_merge = true,
                                 .wake = 1,
                                 .delay = MILLISECOND,
                                 .now = SECOND};
    nagle = false;
    return 0;
}

static void thread_sleeps(void)
{
    next.wake++;
}

static void socket_is_read(void)
{
    next.after_read = next.reply = true;
}

static uint32_t limit_after(uint64_t gap)
{
    next.now += gap;
    policy_note_write(&policy, &next);
    uint32_t limit = policy_write_limit(&policy, &next, nagle);
    if (limit == 1)
        policy_note_direct(&policy, next.reply);
    next.after_read = false;
    return limit;
}

static bool holds_after(uint64_t gap)
{
    return limit_after(gap) > 1;
}

static void flush(uint32_t writes, enum trigger trigger)
{
    policy_note_flush(&policy, writes, next.reply, trigger);
}

static void become_lone(void)
{
    for (int i = 0; i < POLICY_LONE_FLUSHES; i++) {
        assert_true(holds_after(10 * MILLISECOND));
        flush(1, TRIGGER_IDLE);
        thread_sleeps();
    }
    assert_false(holds_after(10 * MILLISECOND));
}

static void become_late(uint32_t writes)
{
    for (int i = 0; i < POLICY_LATE_REPLIES; i++) {
        socket_is_read();
        assert_int_equal(limit_after(10 * MILLISECOND), POLICY_UNLIMITED);
        flush(writes, TRIGGER_WINDOW);
    }
    socket_is_read();
}

TEST(a_socket_holds_until_several_flushes_merge_nothing)
{
    become_lone();
}

TEST(one_merge_starts_the_count_again)
{
    for (int i = 0; i < 5 * POLICY_LONE_FLUSHES; i++) {
        assert_true(holds_after(MILLISECOND));
        flush(i % POLICY_LONE_FLUSHES ? 1 : 2, TRIGGER_IDLE);
        thread_sleeps();
    }
}

TEST(a_run_is_held_however_long_its_gap)
{
    become_lone();
    assert_true(holds_after(31 * MILLISECOND));
}

TEST(a_sleep_between_writes_is_no_run)
{
    become_lone();
    thread_sleeps();
    assert_false(holds_after(MICROSECOND));
}

TEST(a_read_between_writes_is_no_run)
{
    become_lone();
    socket_is_read();
    assert_false(holds_after(MICROSECOND));
}

TEST(a_write_after_a_large_one_is_no_run)
{
    become_lone();
    thread_sleeps();
    next.small = false;
    limit_after(MICROSECOND);
    next.small = true;
    assert_false(holds_after(MICROSECOND));
}

TEST(a_write_that_cannot_merge_is_no_run)
{
    become_lone();
    next.can_merge = false;
    assert_false(holds_after(MICROSECOND));
}

TEST(a_reply_that_outlasts_the_window_but_ends_its_turn_is_not_late)
{
    for (int i = 0; i < 10; i++) {
        socket_is_read();
        assert_true(holds_after(10 * MILLISECOND));
        flush(30, TRIGGER_WINDOW);
        flush(30, TRIGGER_REPLY);
    }
}

TEST(slow_runs_that_never_merge_are_tried_ever_more_rarely)
{
    int held = 0;
    for (int i = 0; i < 10000; i++) {
        if (holds_after(10 * MILLISECOND)) {
            flush(1, TRIGGER_WINDOW);
            held++;
        }
    }
    assert_in_range(held, 2 * POLICY_LONE_FLUSHES, 100);
    assert_true(holds_after(10 * MICROSECOND));
}

TEST(merge_and_delay_hold_lone_writes)
{
    become_lone();
    for (next.mode = MODE_MERGE; next.mode <= MODE_DELAY; next.mode++) {
        thread_sleeps();
        assert_true(holds_after(10 * MILLISECOND));
    }
}

TEST(delay_lets_lone_replies_go_direct)
{
    become_lone();
    next.mode = MODE_DELAY;
    socket_is_read();
    assert_false(holds_after(10 * MILLISECOND));
    assert_true(holds_after(MICROSECOND));
}

static bool is_settled_by(bool small, bool after_read)
{
    next.small = small;
    next.after_read = next.reply = after_read;
    struct policy_write write = next;
    return limit_after(0) && policy_is_settled(&policy, &write);
}

TEST(only_large_writes_and_lone_replies_are_settled)
{
    assert_false(is_settled_by(true, true));
    assert_true(is_settled_by(false, false));
    next.small = true;
    become_lone();
    thread_sleeps();
    assert_false(is_settled_by(true, false));
    assert_true(is_settled_by(true, true));
    next.mode = MODE_MERGE;
    assert_false(is_settled_by(true, true));
}

TEST(a_late_socket_is_never_settled)
{
    become_late(2);
    assert_false(is_settled_by(false, true));
}

TEST(replies_that_keep_waiting_for_the_window_go_direct)
{
    become_late(2);
    assert_false(holds_after(10 * MILLISECOND));
    assert_false(holds_after(MICROSECOND));
}

TEST(under_nagle_a_late_reply_leaves_at_its_last_write)
{
    nagle = true;
    become_late(3);
    assert_int_equal(limit_after(10 * MILLISECOND), 3);
}

TEST(a_late_reply_that_has_grown_is_expected_to_stay_so)
{
    nagle = true;
    become_late(2);
    assert_int_equal(limit_after(10 * MILLISECOND), 2);
    flush(2, TRIGGER_REPLY);
    assert_int_equal(limit_after(MICROSECOND), POLICY_UNLIMITED);
    flush(1, TRIGGER_WINDOW);
    socket_is_read();
    assert_int_equal(limit_after(10 * MILLISECOND), 3);
}

TEST(one_late_reply_among_prompt_ones_is_forgiven)
{
    for (int i = 0; i < 10; i++) {
        socket_is_read();
        assert_true(holds_after(10 * MILLISECOND));
        flush(2, i % 2 ? TRIGGER_WINDOW : TRIGGER_REPLY);
    }
}

TEST(a_thread_that_ends_its_turn_after_all_holds_again)
{
    become_late(2);
    policy_note_turn_end_at(&policy, next.now, UINT64_MAX);
    assert_true(holds_after(10 * MILLISECOND));
}

TEST(a_long_reply_is_held_even_when_late)
{
    become_late(2);
    for (int i = 0; i < POLICY_LONG_REPLY; i++)
        assert_false(holds_after(MICROSECOND));
    assert_true(holds_after(MICROSECOND));
}

TEST(a_new_socket_starts_from_the_last_lesson)
{
    become_lone();
    policy = policy_inherited(policy_to_inherit(&policy));
    assert_false(holds_after(MICROSECOND));
    assert_true(holds_after(MICROSECOND));
}

TEST(the_window_follows_the_cost_of_a_round_between_its_bounds)
{
    uint64_t most = 25 * MILLISECOND;
    uint64_t cost = 5 * MICROSECOND;
    assert_int_equal(policy_window(MILLISECOND, most, cost, 0), MILLISECOND);
    assert_int_equal(policy_window(MILLISECOND, most, 200 * cost, 0), 4 * MILLISECOND);
    assert_int_equal(policy_window(MILLISECOND, most, 2400 * cost, 0), most);
}

TEST(the_window_grows_while_the_thread_stays_busy)
{
    uint64_t most = 25 * MILLISECOND;
    uint64_t cost = 500 * MICROSECOND;
    assert_int_equal(policy_window(MILLISECOND, most, cost, 3 * MILLISECOND), 2 * MILLISECOND);
    assert_int_equal(policy_window(MILLISECOND, most, cost, 20 * MILLISECOND), 10 * MILLISECOND);
    assert_int_equal(policy_window(MILLISECOND, most, cost, SECOND), 16 * MILLISECOND);
    assert_int_equal(policy_window(MILLISECOND, most, 2 * cost, SECOND), most);
    assert_int_equal(policy_window(MILLISECOND, most, 5 * MICROSECOND, SECOND), MILLISECOND);
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_socket_holds_until_several_flushes_merge_nothing, start_afresh),
        cmocka_unit_test_setup(one_merge_starts_the_count_again, start_afresh),
        cmocka_unit_test_setup(a_run_is_held_however_long_its_gap, start_afresh),
        cmocka_unit_test_setup(a_sleep_between_writes_is_no_run, start_afresh),
        cmocka_unit_test_setup(a_read_between_writes_is_no_run, start_afresh),
        cmocka_unit_test_setup(a_write_after_a_large_one_is_no_run, start_afresh),
        cmocka_unit_test_setup(slow_runs_that_never_merge_are_tried_ever_more_rarely, start_afresh),
        cmocka_unit_test_setup(a_write_that_cannot_merge_is_no_run, start_afresh),
        cmocka_unit_test_setup(a_reply_that_outlasts_the_window_but_ends_its_turn_is_not_late,
                               start_afresh),
        cmocka_unit_test_setup(merge_and_delay_hold_lone_writes, start_afresh),
        cmocka_unit_test_setup(delay_lets_lone_replies_go_direct, start_afresh),
        cmocka_unit_test_setup(only_large_writes_and_lone_replies_are_settled, start_afresh),
        cmocka_unit_test_setup(a_late_socket_is_never_settled, start_afresh),
        cmocka_unit_test_setup(replies_that_keep_waiting_for_the_window_go_direct, start_afresh),
        cmocka_unit_test_setup(under_nagle_a_late_reply_leaves_at_its_last_write, start_afresh),
        cmocka_unit_test_setup(a_late_reply_that_has_grown_is_expected_to_stay_so, start_afresh),
        cmocka_unit_test_setup(one_late_reply_among_prompt_ones_is_forgiven, start_afresh),
        cmocka_unit_test_setup(a_thread_that_ends_its_turn_after_all_holds_again, start_afresh),
        cmocka_unit_test_setup(a_long_reply_is_held_even_when_late, start_afresh),
        cmocka_unit_test_setup(a_new_socket_starts_from_the_last_lesson, start_afresh),
        cmocka_unit_test_setup(the_window_follows_the_cost_of_a_round_between_its_bounds,
                               start_afresh),
        cmocka_unit_test_setup(the_window_grows_while_the_thread_stays_busy, start_afresh),
    };
    return RUN_TESTS(tests, count, words);
}
