#include "cli/target/layout.h"

#include "cli/support/statistics.h"
#include "common/numbers.h"

#include <stdalign.h>
#include <string.h>

#define WORD sizeof(uint64_t)
/* The settings that follow the numbers are the same in every version. */
#define OTHER_SETTINGS_SIZE (sizeof(struct settings) - offsetof(struct settings, ports))

/* In the order of struct counters. */
enum list {
    LIST_REASONS,
    LIST_TOTALS,
    LIST_GAUGES,
    LIST_FLUSHES,
    LIST_DEMOTIONS,
    LIST_DROPS,
    LIST_HOLDS,
    LIST_HOLD_SUM,
    LIST_COUNT,
};

static const size_t list_offsets[LIST_COUNT] = {
    [LIST_REASONS] = offsetof(struct counters, direct_writes),
    [LIST_TOTALS] = offsetof(struct counters, totals),
    [LIST_GAUGES] = offsetof(struct counters, gauges),
    [LIST_FLUSHES] = offsetof(struct counters, flushes),
    [LIST_DEMOTIONS] = offsetof(struct counters, demotions),
    [LIST_DROPS] = offsetof(struct counters, dropped_bytes),
    [LIST_HOLDS] = offsetof(struct counters, hold_buckets),
    [LIST_HOLD_SUM] = offsetof(struct counters, hold_nanoseconds),
};

struct layout {
    size_t numbers; /* of settings */
    size_t causes;
    size_t counters[LIST_COUNT];
};

/* One row for each version, starting with version 1. */
static const struct layout layouts[] = {
    {10, 0, {0, 6, 3, 9, 9, 3, HOLD_DOUBLINGS, 1}},
    {12, 0, {0, 6, 3, 9, 11, 3, HOLD_DOUBLINGS, 1}},
    {14, 0, {0, 8, 3, 9, 12, 3, HOLD_DOUBLINGS, 1}},
    {SETTING_NUMBERS,
     DEMOTION_COUNT,
     {REASON_COUNT, TOTAL_COUNT, GAUGE_COUNT, TRIGGER_COUNT, DEMOTION_COUNT, DROP_COUNT,
      HOLD_BUCKETS, 1}},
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
                   WORD * (REASON_COUNT + TOTAL_COUNT + GAUGE_COUNT + TRIGGER_COUNT +
                           DEMOTION_COUNT + DROP_COUNT + HOLD_BUCKETS),
               "a new list of counters needs a column, which is 0 in the older rows");
_Static_assert(offsetof(struct control_block, request) == 72 && OTHER_SETTINGS_SIZE == 1544 &&
                   HOLD_DOUBLINGS == 26 && COUNTER_SHARDS == 128,
               "the table cannot describe a change to these");
_Static_assert(sizeof(struct counters) - offsetof(struct counters, from_older_library) <
                   alignof(struct counters),
               "the last field lies in the padding of a shard");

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
    size_t size = offsetof(struct control_block, request) + layout_request_size(layout) +
                  layout->causes * WORD;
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

void layout_decode_causes(const struct layout *layout, const void *request,
                          uint64_t causes[DEMOTION_COUNT])
{
    memset(causes, 0, DEMOTION_COUNT * WORD);
    memcpy(causes, (const char *)request + layout_request_size(layout), layout->causes * WORD);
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

/* Moves the count of each doubling to the first of that doubling's buckets. */
static void place_doublings(struct counters *counters)
{
    for (unsigned doubling = HOLD_DOUBLINGS; doubling--;) {
        uint64_t count = counters->hold_buckets[doubling];
        counters->hold_buckets[doubling] = 0;
        counters->hold_buckets[hold_first_bucket(doubling)] = count;
    }
    counters->from_older_library = true;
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
    if (layout->counters[LIST_HOLDS] == HOLD_DOUBLINGS)
        place_doublings(counters);
}
