/* A libFuzzer target. The input is an environment, laid out as in /proc/PID/environ. */
#include "common/settings.h"

#undef NDEBUG
#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENTRIES_MAX = 32,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool same_settings(const struct settings *left, const struct settings *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

static void check_printable_and_whole(const char *line)
{
    assert(*line && strlen(line) < SETTING_TEXT_MAX - 1);
    for (; *line; line++)
        assert(*line >= ' ' && *line <= '~');
}

static void check_complaint(enum setting_problem problem, const char *line, void *context)
{
    (void)context;
    assert(problem == PROBLEM_UNKNOWN_NAME || strstr(line, "WRITEFOLD") == line);
    check_printable_and_whole(line);
}

/* What the shim prints as a setting's value must mean the same when it is typed in again. */
static void check_round_trip(const struct settings *settings)
{
    struct settings expected = *settings;
    expected.number[SETTING_MAX_DELAY] = settings_max_delay(settings);
    struct settings again = expected;
    for (enum setting which = 0; which < SETTING_COUNT; which++) {
        char buffer[SETTING_TEXT_MAX];
        struct text text = text_in(buffer, sizeof buffer);
        settings_format(&text, settings, which);
        check_printable_and_whole(buffer);
        if (which == SETTING_REPORT) /* a path is shown escaped */
            continue;
        assert(settings_parse(&again, which, "") && settings_parse(&again, which, buffer));
        assert(same_settings(&again, &expected));
    }
}

/* The value in capitals, with what an env file leaves around it. */
static char *carelessly_typed(const char *value, bool keep_case)
{
    char *typed;
    assert(asprintf(&typed, " \"%s\"\r", value) > 0);
    for (char *letter = typed; *letter && !keep_case; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return typed;
}

static void check_value(const struct settings *before, enum setting which, const char *value)
{
    struct settings after = *before;
    bool accepted = settings_parse(&after, which, value);
    assert(accepted ? settings_valid(&after) : same_settings(&after, before));

    struct settings careless = *before;
    char *typed = carelessly_typed(value, which == SETTING_REPORT);
    assert(settings_parse(&careless, which, typed) == accepted);
    assert(same_settings(&careless, &after));
    free(typed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Each entry has an allocation of its own, so that reading past its end is caught. */
    char *environment[ENTRIES_MAX + 1] = {0};
    size_t count = 0;
    for (size_t at = 0; at < size && count < ENTRIES_MAX; count++) {
        environment[count] = strndup((const char *)data + at, size - at);
        assert(environment[count]);
        at += strlen(environment[count]) + 1;
    }

    struct settings settings;
    settings_default(&settings);
    settings_read_environment(&settings, environment, check_complaint, NULL);
    assert(settings_valid(&settings));
    check_round_trip(&settings);

    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(environment[i], '=');
        for (enum setting which = 0; which < SETTING_COUNT; which++)
            check_value(&settings, which, equals ? equals + 1 : environment[i]);
        free(environment[i]);
    }
    return 0;
}
