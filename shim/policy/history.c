#include "policy/history.h"

#include "common/numbers.h"
#include "policy/modes.h"

/*
 * Writes less than a window apart are sure to merge. Slower runs merge only if the thread really
 * stayed awake, which a futex sleep hides, so each failure doubles the wait for the next try.
 */
static bool run_is_worth_holding(struct policy *policy, const struct policy_write *write)
{
    uint32_t gap = (uint32_t)(write->now / MICROSECOND) - policy->written_at;
    if (policy->follows_read || gap * MICROSECOND < write->delay || !policy->runs_to_skip)
        return true;
    policy->runs_to_skip--;
    return false;
}

void policy_note_write(struct policy *policy, const struct policy_write *write)
{
    if (write->after_read) {
        policy->reply_writes = 0;
        policy->reply_waited = false;
    }
    if (!policy_is_lone(policy)) {
        policy->follows_small = false;
        return;
    }
    bool is_run = write->can_merge && !write->after_read && policy->follows_small &&
                  policy->wake == write->wake;
    if (is_run && run_is_worth_holding(policy, write))
        policy->lone_flushes = 0;
    policy->wake = write->wake;
    policy->written_at = (uint32_t)(write->now / MICROSECOND);
    policy->follows_small = write->small;
    policy->follows_read = write->after_read;
}

/* Under Nagle a split reply would stall, so it is held until its expected last write. */
static uint32_t late_reply_limit(const struct policy *policy, bool nagle)
{
    if (policy->reply_writes >= POLICY_LONG_REPLY)
        return POLICY_UNLIMITED;
    if (!nagle)
        return 1;
    if (policy->reply_writes >= policy->expected_writes)
        return POLICY_UNLIMITED;
    return (uint32_t)policy->expected_writes - policy->reply_writes;
}

uint32_t policy_write_limit(const struct policy *policy, const struct policy_write *write,
                            bool nagle)
{
    if (modes[write->mode].sends_at_once)
        return POLICY_UNLIMITED;
    if (write->reply && policy_is_late(policy)) {
        uint32_t limit = late_reply_limit(policy, nagle);
        if (limit != POLICY_UNLIMITED)
            return limit;
    }
    bool always_waits = modes[write->mode].waits_out_window && !write->reply;
    return policy_is_lone(policy) && !always_waits ? 1 : POLICY_UNLIMITED;
}

bool policy_is_settled(const struct policy *policy, const struct policy_write *write)
{
    bool is_lone_reply =
        write->after_read && policy_is_lone(policy) && !modes[write->mode].sends_at_once;
    return !policy_is_late(policy) && (!write->small || is_lone_reply);
}

static void count_reply_writes(struct policy *policy, uint32_t writes)
{
    policy->reply_writes =
        (uint16_t)smaller((uint64_t)policy->reply_writes + writes, POLICY_LONG_REPLY);
}

void policy_note_direct(struct policy *policy, bool reply)
{
    count_reply_writes(policy, reply);
}

static void note_merging(struct policy *policy, uint32_t writes)
{
    if (writes > 1) {
        policy->lone_flushes = 0;
        policy->setbacks -= policy->setbacks > 0;
    } else if (!policy_is_lone(policy) && ++policy->lone_flushes == POLICY_LONE_FLUSHES) {
        policy->runs_to_skip = (uint16_t)((1U << policy->setbacks) - 1);
        policy->setbacks += policy->setbacks < POLICY_MOST_SETBACKS;
    }
}

static void note_waiting_reply(struct policy *policy)
{
    policy->late_replies += !policy->reply_waited;
    policy->reply_waited = true;
    bool outgrew = policy_is_late(policy) && policy->reply_writes > policy->expected_writes;
    if (policy->late_replies >= POLICY_LATE_REPLIES || outgrew) {
        policy->expected_writes = policy->reply_writes;
        policy->late_replies = 0;
    }
}

void policy_note_flush(struct policy *policy, uint32_t writes, bool reply, enum trigger trigger)
{
    note_merging(policy, writes);
    if (!reply)
        return;
    count_reply_writes(policy, writes);
    if (policy->reply_writes >= POLICY_LONG_REPLY)
        policy->late_replies = policy->expected_writes = 0;
    else if (trigger == TRIGGER_WINDOW)
        note_waiting_reply(policy);
    else if (!policy->reply_waited || trigger == TRIGGER_REPLY || trigger == TRIGGER_IDLE)
        policy->late_replies = 0;
}

bool policy_may_be_wrongly_late(const struct policy *policy, const struct policy_write *write,
                                uint32_t held_writes)
{
    return write->reply && policy_is_late(policy) && policy->reply_writes + held_writes >= 1;
}

void policy_note_late_reply(struct policy *policy, uint64_t now)
{
    policy->replied_at = (uint32_t)(now / MICROSECOND);
}

void policy_note_turn_end_at(struct policy *policy, uint64_t now, uint64_t promptly)
{
    uint32_t since = (uint32_t)(now / MICROSECOND) - policy->replied_at;
    if (since * MICROSECOND < promptly)
        policy->late_replies = policy->expected_writes = 0;
}

uint32_t policy_to_inherit(const struct policy *policy)
{
    return (uint32_t)policy->expected_writes << 16 | (uint32_t)policy->late_replies << 8 |
           policy->lone_flushes;
}

struct policy policy_inherited(uint32_t inherited)
{
    return (struct policy){.expected_writes = (uint16_t)(inherited >> 16),
                           .late_replies = (uint8_t)(inherited >> 8),
                           .lone_flushes = (uint8_t)inherited};
}
