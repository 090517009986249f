/*
 * Under Nagle, a send waits until the small one before it is acknowledged. A peer that has just
 * spoken delays that by 40 to 200 ms, so the later sends of an answer must be pushed. A one-way
 * stream is left to Nagle, which merges it at no cost.
 */
#pragma once

#include "common/numbers.h"
#include "common/values.h"

#define LONGEST_DELAYED_ACK (200 * MILLISECOND)

/* For one answer: a few, since it may turn out to be a stream; more if the last one did not. */
#define FEW_PUSHES 4
#define MOST_PUSHES 64

/* The sends since the socket was last read. */
struct answer {
    uint32_t split_at; /* milliseconds, wrapping */
    uint8_t sends;     /* up to 2 */
    uint8_t pushes_left;
    bool is_recent; /* its last send came within a delayed ACK of its second */
};

static inline void answer_begin(struct answer *answer)
{
    *answer = (struct answer){.pushes_left = answer->is_recent ? MOST_PUSHES : FEW_PUSHES};
}

/* True if this send must be pushed. */
static inline bool answer_note_send(struct answer *answer, uint64_t now)
{
    if (answer->sends < 2) {
        answer->split_at = (uint32_t)(now / MILLISECOND);
        if (++answer->sends == 1)
            return false;
    }
    uint32_t age = (uint32_t)(now / MILLISECOND) - answer->split_at;
    answer->is_recent = age * MILLISECOND < LONGEST_DELAYED_ACK;
    return answer->is_recent && answer->pushes_left;
}

static inline void answer_note_push(struct answer *answer)
{
    answer->pushes_left -= answer->pushes_left > 0;
}
