/*
 * Every decision to hold a write or to send it, in the order in which a write meets them. Pure:
 * facts go in and a decision comes out. Whether holding is safe at all is for calls/hold.c to say.
 */
#pragma once

#include "policy/history.h"

#define POLICY_MOST_PARTS 32 /* of a write that the shim sends without copying it */

/* The socket as the write finds it. */
struct policy_batch {
    uint32_t bytes;
    uint32_t writes;
    bool is_open;
    bool is_in_kernel;
    bool ends_with_more;
    bool has_reply;
    bool nagle;
    bool program_corks;
};

/* Once for each write: completes `write`, and adds it to the socket's history. */
void policy_see_write(struct policy *policy, struct policy_write *write, struct policy_batch batch,
                      bool writer_has_run);
/* The number of writes at which its batch leaves; 1 if it is not to be held. Nagle only raises it.
 */
uint32_t policy_hold_limit(const struct policy *policy, const struct policy_write *write,
                           bool nagle);
/* False if what is held must leave before this write is. */
bool policy_suits_batch(const struct policy_write *write, struct policy_batch batch);

enum hold_place {
    HOLD_NOWHERE,
    HOLD_IN_QUEUE,
    HOLD_IN_KERNEL,
};

enum hold_place policy_place(const struct policy_write *write, struct policy_batch batch,
                             uint32_t limit);
/* Whether its batch leaves when the thread's turn ends. */
bool policy_is_reply(const struct policy_write *write);
/* With the write in the batch: why that leaves at once, or TRIGGER_COUNT if it stays. */
enum trigger policy_trigger(const struct policy_write *write, struct policy_batch batch,
                            uint32_t limit);

/* How a write that is not held gets past an open batch. */
enum direct_way {
    DIRECT_AFTER_FLUSH,
    DIRECT_APPENDED,  /* in the flush's own send */
    DIRECT_AS_A_FILE, /* the kernel keeps the flush's bytes for its packet */
};

enum direct_way policy_direct_way(const struct policy_write *write, struct policy_batch batch);
/* After it went direct: whether further writes like it need not be asked about. */
bool policy_opens_bypass(struct policy *policy, const struct policy_write *write);

/* Whether a flush must be pushed past Nagle. */
bool policy_pushes(const struct policy *policy, struct policy_batch batch, enum trigger trigger);
/* `round_cost` is the time to flush all that a thread holds; its polls have found work for
 * `busy_for`. */
uint64_t policy_window(uint64_t delay, uint64_t max_delay, uint64_t round_cost, uint64_t busy_for);
