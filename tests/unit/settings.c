/* The settings table, its values as people type them, and the control block's request. */
#include "common/control.h"

#include "unit.h"

#include <string.h>

static struct settings defaults(void)
{
    struct settings settings;
    memset(&settings, 0, sizeof settings);
    settings_default(&settings);
    return settings;
}

TEST(the_defaults_are_the_documented_ones)
{
    const uint64_t expected[SETTING_NUMBERS] = {
        1,   MODE_AUTO,         1000000, 100000000,      4096, 65536,
        256, 64 << 20,          1,       LOG_LEVEL_WARN, 1,    RAW_SYSCALLS_STOP,
        1,   1 << PROTOCOL_TCP, 1};
    struct settings settings = defaults();
    assert_memory_equal(settings.number, expected, sizeof expected);
    assert_true(ports_admit(&settings.ports, 1, 65535));
    assert_string_equal(settings.report, "");
}

TEST(values_are_read_as_people_type_them)
{
    static const struct {
        enum setting which;
        const char *typed;
        uint64_t meant;
    } cases[] = {
        {SETTING_ENABLED, "Off", 0},
        {SETTING_ENABLED, "\"FALSE\"", 0},
        {SETTING_ENABLED, "no\r", 0},
        {SETTING_ENABLED, " yes ", 1},
        {SETTING_MODE, "'Cork'", MODE_CORK},
        {SETTING_MODE, "", MODE_AUTO},
        {SETTING_DELAY, "500us", 500000},
        {SETTING_DELAY, "0.5ms", 500000},
        {SETTING_DELAY, "2 MS\r", 2000000},
        {SETTING_DELAY, "0", 0},
        {SETTING_DELAY, "\"\"", 1000000},
        {SETTING_SMALL, "64k", 65536},
        {SETTING_SMALL, "64KB", 65536},
        {SETTING_MEMORY, "8Mi", 8 << 20},
        {SETTING_SMALL, "64 KiB", 65536},
        {SETTING_MEMORY, "1.5g", 3ULL << 29},
        {SETTING_BATCH_WRITES, "0", 0},
        {SETTING_LOG, "0", LOG_LEVEL_OFF},
        {SETTING_LOG, "DEBUG", LOG_LEVEL_DEBUG},
        {SETTING_PROTOCOLS, "UDP", 1 << PROTOCOL_UDP},
        {SETTING_PROTOCOLS, "\"unix, tcp,\"\r", 1 << PROTOCOL_TCP | 1 << PROTOCOL_UNIX},
        {SETTING_PROTOCOLS, "udp,udp", 1 << PROTOCOL_UDP},
        {SETTING_PROTOCOLS, "All", (1 << PROTOCOL_COUNT) - 1},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct settings settings = defaults();
        if (!settings_parse(&settings, cases[i].which, cases[i].typed))
            fail_msg("refused: %s", cases[i].typed);
        assert_int_equal(settings.number[cases[i].which], cases[i].meant);
    }
}

TEST(a_bad_value_is_refused_and_changes_nothing)
{
    static const struct {
        enum setting which;
        const char *typed;
    } cases[] = {
        {SETTING_ENABLED, "2"},         {SETTING_MODE, "autos"},
        {SETTING_DELAY, "5"},           {SETTING_DELAY, "-1ms"},
        {SETTING_DELAY, "ms"},          {SETTING_DELAY, "1,5ms"},
        {SETTING_DELAY, "3601s"},       {SETTING_DELAY, "18446744073709551617ns"},
        {SETTING_SMALL, "4.096"},       {SETTING_SMALL, "4x"},
        {SETTING_BATCH_BYTES, "0"},     {SETTING_MEMORY, "17179869184g"},
        {SETTING_WRITERS, "0"},         {SETTING_WRITERS, "17"},
        {SETTING_PORTS, "65536"},       {SETTING_PORTS, "90-80"},
        {SETTING_PORTS, "http"},        {SETTING_PORTS, "80,!"},
        {SETTING_PROTOCOLS, ","},       {SETTING_PROTOCOLS, "tcp,sctp"},
        {SETTING_PROTOCOLS, "tcp udp"},
    };
    const struct settings before = defaults();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct settings settings = before;
        if (settings_parse(&settings, cases[i].which, cases[i].typed))
            fail_msg("accepted: %s", cases[i].typed);
        assert_memory_equal(&settings, &before, sizeof before);
    }
}

TEST(the_longest_delay_is_raised_to_the_delay)
{
    struct settings settings = defaults();
    assert_true(settings_parse(&settings, SETTING_DELAY, "500ms"));
    assert_int_equal(settings_max_delay(&settings), 500 * MILLISECOND);
}

static bool admits(const char *filter, uint16_t local, uint16_t remote)
{
    struct settings settings = defaults();
    assert_true(settings_parse(&settings, SETTING_PORTS, filter));
    return ports_admit(&settings.ports, local, remote);
}

TEST(a_port_filter_matches_either_end_and_exclusions_win)
{
    assert_true(admits("1883, 8000-8099", 1883, 40000));
    assert_true(admits("1883, 8000-8099", 40000, 8099));
    assert_false(admits("1883, 8000-8099", 8100, 7999));
    assert_true(admits("!5432", 80, 40000));
    assert_false(admits("!5432", 40000, 5432));
    assert_false(admits("8000-8099,!8080", 8080, 40000));
}

TEST(a_formatted_value_reads_back_the_same)
{
    const char *typed[SETTING_COUNT] = {"off",   "delay",    "1.5ms", "2s",        "1000", "1.5m",
                                        "7",     "1g",       "3",     "debug",     "no",   "ignore",
                                        "false", "udp,unix", "0",     "1-9,!5,80", "/a/%p"};
    struct settings settings = defaults();
    struct settings again = defaults();
    for (enum setting which = 0; which < SETTING_COUNT; which++) {
        char buffer[SETTING_TEXT_MAX];
        struct text text = text_in(buffer, sizeof buffer);
        assert_true(settings_parse(&settings, which, typed[which]));
        settings_format(&text, &settings, which);
        assert_true(settings_parse(&again, which, buffer));
    }
    assert_memory_equal(&again, &settings, sizeof settings);
}

static void collect(enum setting_problem problem, const char *line, void *lines)
{
    text_add(lines, problem == PROBLEM_BAD_VALUE ? "bad: " : "unknown: ");
    text_add(lines, line);
    text_add_char(lines, '\n');
}

TEST(each_problem_in_the_environment_is_one_line_of_plain_text)
{
    char *environment[] = {"WRITEFOLD_MODE=\033[2J\nx", "WRITEFOLDER=1", "WRITEFOLD_DEALY=1ms",
                           "WRITEFOLD_WRITERS=2",       "writefold =0",  NULL};
    char buffer[SETTING_TEXT_MAX];
    struct text lines = text_in(buffer, sizeof buffer);
    struct settings settings = defaults();
    settings_read_environment(&settings, environment, collect, &lines);
    assert_string_equal(buffer, "bad: WRITEFOLD_MODE=\"\\x1b[2J\\x0ax\" is not valid: expected "
                                "auto, merge, delay or cork\n"
                                "unknown: WRITEFOLD_DEALY is not a known setting\n"
                                "unknown: writefold  is not a known setting\n");
    assert_int_equal(settings.number[SETTING_WRITERS], 2);
}

static struct control_block block_with(uint16_t added_count)
{
    struct control_block block = {.added_count = added_count};
    struct settings settings = defaults();
    control_put_settings(&block, &settings);
    return block;
}

TEST(a_request_that_is_torn_or_out_of_range_is_not_valid)
{
    struct control_block block = block_with(SETTING_NUMBERS - CONTROL_BASE_NUMBERS);
    struct settings settings, expected = defaults();
    assert_true(control_get_settings(&block, &settings));
    assert_memory_equal(&settings, &expected, sizeof settings);
    block.request.settings.number[SETTING_WRITERS] = 2;
    assert_false(control_get_settings(&block, &settings));
    settings.number[SETTING_WRITERS] = WRITERS_MAX + 1;
    control_put_settings(&block, &settings);
    assert_false(control_get_settings(&block, &settings));
}

TEST(the_halves_of_two_requests_are_not_valid_together)
{
    struct control_block first = block_with(1), second = first;
    struct settings settings = defaults();
    settings.number[SETTING_WRITERS] = 2;
    settings.number[SETTING_OUTPUT_FLUSH] = 0;
    control_put_settings(&second, &settings);
    first.request = second.request;
    assert_false(control_get_settings(&first, &settings));
}

TEST(a_setting_that_the_library_lacks_reads_as_0)
{
    struct control_block block = block_with(0);
    struct settings settings;
    block.added.checksum = 0;
    assert_true(control_get_settings(&block, &settings));
    assert_false(control_has_setting(&block, SETTING_OUTPUT_FLUSH));
    assert_true(control_has_setting(&block, SETTING_PROTOCOLS));
    assert_true(control_has_setting(&block, SETTING_PORTS));
    assert_int_equal(settings.number[SETTING_OUTPUT_FLUSH], 0);
}

TEST(a_setting_of_a_later_library_is_left_alone)
{
    struct control_block block = block_with(CONTROL_ADDED_MAX);
    struct settings settings = defaults();
    block.added.number[CONTROL_ADDED_MAX - 1] = 7;
    control_put_settings(&block, &settings);
    assert_true(control_get_settings(&block, &settings));
    assert_int_equal(block.added.number[CONTROL_ADDED_MAX - 1], 7);
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_the_documented_ones),
        cmocka_unit_test(values_are_read_as_people_type_them),
        cmocka_unit_test(a_bad_value_is_refused_and_changes_nothing),
        cmocka_unit_test(the_longest_delay_is_raised_to_the_delay),
        cmocka_unit_test(a_port_filter_matches_either_end_and_exclusions_win),
        cmocka_unit_test(a_formatted_value_reads_back_the_same),
        cmocka_unit_test(each_problem_in_the_environment_is_one_line_of_plain_text),
        cmocka_unit_test(a_request_that_is_torn_or_out_of_range_is_not_valid),
        cmocka_unit_test(the_halves_of_two_requests_are_not_valid_together),
        cmocka_unit_test(a_setting_that_the_library_lacks_reads_as_0),
        cmocka_unit_test(a_setting_of_a_later_library_is_left_alone),
    };
    return RUN_TESTS(tests, count, words);
}
