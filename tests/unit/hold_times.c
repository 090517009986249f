/* The buckets of the hold times, and the percentiles that the command reads from them. */
#include "cli/support/statistics.h"
#include "common/values.h"
#include "unit.h"

#include <math.h>

TEST(each_time_falls_in_the_bucket_that_spans_it)
{
    for (uint64_t microseconds = 0; microseconds < 100000000;
         microseconds += 1 + microseconds / 97) {
        unsigned bucket = hold_bucket(microseconds * MICROSECOND);
        assert_true(hold_bucket_start(bucket) <= (double)microseconds / 1e6);
        assert_true(hold_bucket_start(bucket + 1) > (double)microseconds / 1e6);
    }
    assert_int_equal(hold_bucket(UINT64_MAX), HOLD_BUCKETS - 1);
}

TEST(the_released_buckets_end_at_the_powers_of_two)
{
    for (unsigned doubling = 0; doubling < HOLD_DOUBLINGS - 1; doubling++)
        assert_true(hold_bucket_start(hold_first_bucket(doubling + 1)) ==
                    (double)(1 << doubling) / 1e6);
    assert_true(isinf(hold_bucket_start(hold_first_bucket(HOLD_DOUBLINGS))));
}

TEST(a_percentile_is_within_a_sixteenth_of_the_truth)
{
    for (uint64_t time = 20 * MICROSECOND; time < 10 * SECOND; time += time / 50) {
        struct counters counters = {0};
        counters.hold_buckets[hold_bucket(time)] = 1000;
        for (size_t i = 0; i < HOLD_PERCENTILES; i++) {
            double shown = 1e9 * hold_percentile(&counters, hold_percentiles[i].fraction);
            assert_in_range(shown, time - time / 16, time + time / 16);
        }
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_time_falls_in_the_bucket_that_spans_it),
        cmocka_unit_test(the_released_buckets_end_at_the_powers_of_two),
        cmocka_unit_test(a_percentile_is_within_a_sixteenth_of_the_truth),
    };
    return RUN_TESTS(tests, argc, argv);
}
