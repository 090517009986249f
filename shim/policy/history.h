/*
 * What a socket has learnt from its writes and flushes. Pure, like all of the policy.
 *
 * A socket learns two things from its flushes. If they merge nothing it is "lone", and goes
 * direct until its next run. If its replies wait for the window, because the thread that writes
 * them sleeps where no hook sees it, it is "late", and its replies stop waiting.
 */
#pragma once

#include "common/counters.h"
#include "common/settings.h"

enum {
    POLICY_LONE_FLUSHES = 4, /* in a row, to become lone */
    POLICY_LATE_REPLIES = 2, /* in a row, to become late */
    POLICY_LONG_REPLY = 256, /* writes: merging these saves more than the window costs */
    POLICY_MOST_SETBACKS = 10,
};

#define POLICY_UNLIMITED UINT32_MAX

struct policy {
    uint32_t wake;            /* the thread's stretch of work in which the last write fell */
    uint32_t written_at;      /* microseconds, wrapping */
    uint32_t replied_at;      /* likewise */
    uint16_t runs_to_skip;    /* slow runs to ignore, after holding for them failed */
    uint16_t reply_writes;    /* writes of the present reply that have left */
    uint16_t expected_writes; /* when late: the writes of a whole reply; else 0 */
    uint8_t lone_flushes;
    uint8_t late_replies;
    uint8_t setbacks;
    uint8_t settled_writes; /* in a row: see policy_is_settled() */
    bool has_written;
    bool follows_more;
    bool follows_small;
    bool follows_read;
    bool reply_waited;
};

struct policy_write {
    size_t size;
    size_t count; /* of its parts */
    bool can_be_held;
    bool is_file;
    bool has_more;   /* MSG_MORE */
    bool after_read; /* the first write since the socket was read */
    bool reply;      /* that write, or a later one in the same turn */
    uint32_t wake;   /* changes whenever the thread sleeps */
    uint64_t now;    /* needed only where policy_needs_time() says so */

    /* The settings in force. */
    uint64_t delay;
    enum mode mode;
    uint32_t small_size;
    uint32_t batch_bytes;
    uint32_t batch_writes;

    /* From policy_see_write(). */
    bool small;
    bool can_merge; /* with bytes held before it */
    bool is_plain;  /* it could take the bypass */
    uint8_t settled_before;
};

static inline bool policy_is_lone(const struct policy *policy)
{
    return policy->lone_flushes >= POLICY_LONE_FLUSHES;
}

static inline bool policy_is_late(const struct policy *policy)
{
    return policy->expected_writes;
}

static inline bool policy_needs_time(const struct policy *policy, bool after_read)
{
    return policy_is_lone(policy) && !after_read;
}

/* Not needed for a write that only joins others of its batch. */
void policy_note_write(struct policy *policy, const struct policy_write *write);
/* The number of writes at which the batch leaves; 1 means that nothing is held. */
uint32_t policy_write_limit(const struct policy *policy, const struct policy_write *write,
                            bool nagle);
/* Whether further writes like this one would go direct too, and teach it nothing new. */
bool policy_is_settled(const struct policy *policy, const struct policy_write *write);
void policy_note_direct(struct policy *policy, bool reply);
void policy_note_flush(struct policy *policy, uint32_t writes, bool reply, enum trigger trigger);
/* If the thread that replies ends its turn soon, the socket was wrongly taken for late. */
bool policy_may_be_wrongly_late(const struct policy *policy, const struct policy_write *write,
                                uint32_t held_writes);
void policy_note_late_reply(struct policy *policy, uint64_t now);
/* `promptly` is how soon after that reply this must come to count. */
void policy_note_turn_end_at(struct policy *policy, uint64_t now, uint64_t promptly);

/* Short connections are gone before they learn, so each starts from what the last one knew. */
uint32_t policy_to_inherit(const struct policy *policy);
struct policy policy_inherited(uint32_t inherited);
