/*
 * A write call on a TCP socket, from its hook's point of view:
 *
 *     send_begin(&call) ? send_end(&call, the real call) : call.result
 *
 * The real call runs outside the shim, so it blocks, is cancelled and is interrupted as ever.
 */
#ifndef WRITEFOLD_SEND_H
#define WRITEFOLD_SEND_H

#include "core/hold.h"

struct send_call {
    struct outgoing write; /* the hook sets socket, parts, count, size and flags */
    ssize_t result;
    uint64_t in_flight;
    bool has_waited;
    uint16_t generation; /* of the socket that it waited for */
};

/* For a call whose size is not known before it returns. */
#define SEND_ANY_SIZE SIZE_MAX

/* A call that can only be passed on, to any kind of descriptor. */
struct send_call send_unholdable(int fd, size_t size, int flags);

/* False if the call is over: `result` and errno are set. */
bool send_begin(struct send_call *call);
/* Returns `result`, and keeps errno. */
ssize_t send_end(struct send_call *call, ssize_t result);

#define SEND(call, real_call) (send_begin(call) ? send_end(call, real_call) : (call)->result)

#endif
