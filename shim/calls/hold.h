/* Asks the policy about a write, checks that holding is safe, and does what follows. */
#pragma once

#include "calls/outgoing.h"

enum hold_outcome {
    HOLD_DECIDED,       /* it took all of the write or some; or none, and has flushed */
    HOLD_NEEDS_PROCESS, /* call process_prepare_to_hold(), and then again */
    HOLD_AWAITS_DIRECT, /* give other threads' direct writes a moment to end, and call again */
};

/* Needs the lock, and no remainder. It fills in `seen` at its first call for a write. */
enum hold_outcome hold_write(struct outgoing *write, struct policy_write *seen);
