/*
 * A write call on a TCP socket, from its hook's point of view:
 *
 *     write_begin(&call) ? write_end(&call, the real call) : call.result
 *
 * The real call runs outside the shim, so it blocks, is cancelled and is interrupted as ever.
 */
#ifndef WRITEFOLD_WRITE_H
#define WRITEFOLD_WRITE_H

#include "calls/hold.h"

struct write_call {
    struct outgoing write;
    ssize_t result;
    bool is_direct; /* all or the rest of it is counted as a direct write */
    bool has_awaited_remainder;
    uint8_t direct_waits;
    struct socket_use use;   /* as its last step found it */
    struct socket_use outer; /* the direct write that this one's signal handler interrupted */
};

/* Field by field: clearing all at once takes a string instruction, which costs as much as a hold.
 */
static inline void write_prepare(struct write_call *call, struct socket *socket,
                                 const struct iovec *parts, size_t count, size_t size, int flags)
{
    struct outgoing *write = &call->write;
    write->socket = socket;
    write->parts = parts;
    write->count = count;
    write->size = size;
    write->flags = flags;
    write->taken = 0;
    write->refusal = 0;
    write->bypass_key = 0;
    write->is_file = write->must_push = write->must_go_direct = write->room_is_untold = false;
    write->begins_batch = write->joins_replies = write->is_known_to_policy = false;
    write->seen = (struct policy_write){0};
    call->result = 0;
    call->is_direct = call->has_awaited_remainder = false;
    call->direct_waits = 0;
}

/* For a call whose size is not known before it returns. */
#define WRITE_ANY_SIZE SIZE_MAX

/* A call that can only be passed on, to any kind of descriptor. */
struct write_call write_unholdable(int fd, size_t size, int flags);

/* False if the call is over: `result` and errno are set. */
bool write_begin(struct write_call *call);
/* Returns `result`, and keeps errno. */
ssize_t write_end(struct write_call *call, ssize_t result);

#define SEND(call, real_call) (write_begin(call) ? write_end(call, real_call) : (call)->result)

#endif
