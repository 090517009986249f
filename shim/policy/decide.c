#include "policy/decide.h"

#include "common/numbers.h"
#include "policy/modes.h"

/* Not sooner: the first hold after the bypass has to ask the kernel for its room again. */
#define BYPASS_AFTER_WRITES 6

void policy_see_write(struct policy *policy, struct policy_write *write, struct policy_batch batch,
                      bool writer_has_run)
{
    /* A program that corks has its file share a packet already. */
    bool is_corked = batch.program_corks || policy->follows_more;
    write->small = write->can_be_held && write->size <= write->small_size;
    write->can_merge = write->can_be_held || (write->is_file && !is_corked);
    /* Once a process has had a second thread, glibc takes its slower ways for good. */
    if (!policy->has_written && write->after_read && write->small && !writer_has_run &&
        !modes[write->mode].waits_out_window)
        policy->lone_flushes = POLICY_LONE_FLUSHES;
    write->settled_before = batch.is_open ? 0 : policy->settled_writes;
    write->is_plain = write->can_be_held && !write->has_more && !batch.is_open;
    policy->settled_writes = 0;
    policy->follows_more = write->has_more;
    policy->has_written = true;
    policy_note_write(policy, write);
}

static uint32_t most_writes(const struct policy_write *write)
{
    return write->batch_writes ? write->batch_writes : POLICY_UNLIMITED;
}

uint32_t policy_hold_limit(const struct policy *policy, const struct policy_write *write,
                           bool nagle)
{
    if (!write->small || write->size >= write->batch_bytes)
        return 1;
    return (uint32_t)smaller(policy_write_limit(policy, write, nagle), most_writes(write));
}

/* A batch is all in the queue or all in the kernel, and MSG_MORE must not delay earlier bytes. */
bool policy_suits_batch(const struct policy_write *write, struct policy_batch batch)
{
    return !batch.is_open || (modes[write->mode].holds_in_kernel == batch.is_in_kernel &&
                              (batch.ends_with_more || !write->has_more));
}

enum hold_place policy_place(const struct policy_write *write, struct policy_batch batch,
                             uint32_t limit)
{
    if (!modes[write->mode].holds_in_kernel)
        return HOLD_IN_QUEUE;
    /* The last write of a batch pushes it by going direct. */
    bool goes_direct = batch.program_corks || write->has_more || write->count > POLICY_MOST_PARTS ||
                       batch.writes + 1 >= limit;
    return goes_direct ? HOLD_NOWHERE : HOLD_IN_KERNEL;
}

bool policy_is_reply(const struct policy_write *write)
{
    return write->reply && !modes[write->mode].sends_at_once;
}

enum trigger policy_trigger(const struct policy_write *write, struct policy_batch batch,
                            uint32_t limit)
{
    if (batch.bytes >= write->batch_bytes || batch.writes >= most_writes(write))
        return TRIGGER_BATCH;
    return batch.writes >= limit ? TRIGGER_REPLY : TRIGGER_COUNT;
}

enum direct_way policy_direct_way(const struct policy_write *write, struct policy_batch batch)
{
    if (write->is_file && write->size && !batch.ends_with_more && !batch.program_corks)
        return DIRECT_AS_A_FILE;
    bool can_be_appended =
        write->can_be_held && write->count <= POLICY_MOST_PARTS && policy_suits_batch(write, batch);
    return can_be_appended && (batch.is_in_kernel || !write->small) ? DIRECT_APPENDED
                                                                    : DIRECT_AFTER_FLUSH;
}

bool policy_opens_bypass(struct policy *policy, const struct policy_write *write)
{
    if (write->is_plain && policy_is_settled(policy, write))
        policy->settled_writes = (uint8_t)smaller(write->settled_before + 1, BYPASS_AFTER_WRITES);
    return policy->settled_writes == BYPASS_AFTER_WRITES;
}

/* Under Nagle, the rest of a reply would wait for the peer's delayed ACK of its start. */
bool policy_pushes(const struct policy *policy, struct policy_batch batch, enum trigger trigger)
{
    return batch.has_reply && policy->reply_writes && batch.nagle && !batch.program_corks &&
           !batch.ends_with_more && trigger != TRIGGER_BATCH && trigger != TRIGGER_LARGE;
}

/* A thread that has long found work waiting is behind, and catches up sooner by flushing less. */
uint64_t policy_window(uint64_t delay, uint64_t max_delay, uint64_t round_cost, uint64_t busy_for)
{
    uint64_t window = larger(WINDOW_LEAST_ROUNDS * round_cost,
                             smaller(WINDOW_MOST_ROUNDS * round_cost, busy_for / 2));
    return larger(delay, smaller(max_delay, window));
}
