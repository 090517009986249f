#include "cli/target/layout.h"
#include "common/numbers.h"

#include <stdalign.h>
#include <string.h>

#define WORD sizeof(uint64_t)
/* The settings that follow the numbers, and the hold times, are the same in every version. */
#define OTHER_SETTINGS_SIZE (sizeof(struct settings) - offsetof(struct settings, ports))
#define HOLD_WORDS (HOLD_BUCKETS + 1)

/* In the order of struct counters. */
enum list {
    LIST_TOTALS,
    LIST_GAUGES,
    LIST_FLUSHES,
    LIST_DEMOTIONS,
    LIST_DROPS,
    LIST_HOLDS,
    LIST_COUNT,
};

static const size_t list_offsets[LIST_COUNT] = {
    [LIST_TOTALS] = offsetof(struct counters, totals),
    [LIST_GAUGES] = offsetof(struct counters, gauges),
    [LIST_FLUSHES] = offsetof(struct counters, flushes),
    [LIST_DEMOTIONS] = offsetof(struct counters, demotions),
    [LIST_DROPS] = offsetof(struct counters, dropped_bytes),
    [LIST_HOLDS] = offsetof(struct counters, hold_buckets),
};

struct layout {
    size_t numbers; /* of settings */
    size_t counters[LIST_COUNT];
};

/* One row for each version, starting with version 1. */
static const struct layout layouts[] = {
    {10, {6, 3, 9, 9, 3, HOLD_WORDS}},
    {12, {6, 3, 9, 11, 3, HOLD_WORDS}},
    {SETTING_NUMBERS,
     {TOTAL_COUNT, GAUGE_COUNT, TRIGGER_COUNT, DEMOTION_COUNT, DROP_COUNT, HOLD_WORDS}},
};

/* How the library behaved before it had the setting. */
static const uint64_t value_when_absent[SETTING_NUMBERS] = {
    [SETTING_CRASH_FLUSH] = 0,
    [SETTING_RAW_SYSCALLS] = RAW_SYSCALLS_IGNORE,
    [SETTING_EPOLL] = 0,
    [SETTING_PROTOCOLS] = 1 << PROTOCOL_TCP,
};

_Static_assert(sizeof layouts / sizeof *layouts == CONTROL_VERSION,
               "a new version needs a row with the counts of the version before it");
_Static_assert(offsetof(struct counters, hold_nanoseconds) ==
                   WORD * (TOTAL_COUNT + GAUGE_COUNT + TRIGGER_COUNT + DEMOTION_COUNT + DROP_COUNT +
                           HOLD_BUCKETS),
               "a new list of counters needs a column, which is 0 in the older rows");
_Static_assert(offsetof(struct control_block, request) == 72 && OTHER_SETTINGS_SIZE == 1544 &&
                   HOLD_BUCKETS == 26 && COUNTER_SHARDS == 128,
               "the table cannot describe a change to these");

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static size_t settings_size(const struct layout *layout)
{
    return layout->numbers * WORD + OTHER_SETTINGS_SIZE;
}

size_t layout_request_size(const struct layout *layout)
{
    return settings_size(layout) + WORD;
}

size_t layout_shard_size(const struct layout *layout)
{
    size_t words = 0;
    for (enum list list = 0; list < LIST_COUNT; list++)
        words += layout->counters[list];
    return round_up(words * WORD, alignof(struct counters));
}

const struct layout *layout_find(const struct control_header *header)
{
    if (header->version < 1 || header->version > CONTROL_VERSION)
        return NULL;
    const struct layout *layout = &layouts[header->version - 1];
    size_t size = offsetof(struct control_block, request) + layout_request_size(layout);
    return header->size == round_up(size, CONTROL_ALIGNMENT) ? layout : NULL;
}

bool layout_has_demotion(const struct layout *layout, uint32_t demotion)
{
    return demotion < layout->counters[LIST_DEMOTIONS];
}

void layout_fix_settings(const struct layout *layout, struct settings *settings)
{
    for (size_t which = layout->numbers; which < SETTING_NUMBERS; which++)
        settings->number[which] = value_when_absent[which];
}

enum setting layout_unsupported_setting(const struct layout *layout,
                                        const struct settings *settings)
{
    for (size_t which = layout->numbers; which < SETTING_NUMBERS; which++) {
        if (settings->number[which] != value_when_absent[which])
            return (enum setting)which;
    }
    return SETTING_COUNT;
}

bool layout_decode_request(const struct layout *layout, const void *request,
                           struct settings *settings)
{
    const char *bytes = request;
    memcpy(settings->number, bytes, layout->numbers * WORD);
    layout_fix_settings(layout, settings);
    memcpy((char *)settings + offsetof(struct settings, ports), bytes + layout->numbers * WORD,
           OTHER_SETTINGS_SIZE);

    uint64_t checksum;
    memcpy(&checksum, bytes + settings_size(layout), sizeof checksum);
    return checksum == hash_of(bytes, settings_size(layout)) && settings_valid(settings);
}

void layout_encode_request(const struct layout *layout, const struct settings *settings,
                           void *request)
{
    char *bytes = request;
    memcpy(bytes, settings->number, layout->numbers * WORD);
    memcpy(bytes + layout->numbers * WORD,
           (const char *)settings + offsetof(struct settings, ports), OTHER_SETTINGS_SIZE);

    uint64_t checksum = hash_of(bytes, settings_size(layout));
    memcpy(bytes + settings_size(layout), &checksum, sizeof checksum);
}

void layout_decode_shard(const struct layout *layout, const void *shard, struct counters *counters)
{
    const char *next = shard;
    *counters = (struct counters){0};
    for (enum list list = 0; list < LIST_COUNT; list++) {
        size_t size = layout->counters[list] * WORD;
        memcpy((char *)counters + list_offsets[list], next, size);
        next += size;
    }
}
