/* Stands behind the shim, and keeps a large write from the kernel as a preemption could. */
#include "gate.h"

#include "tests/support/raw.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

_Atomic enum gate gate;

static ssize_t pass(long result)
{
    errno = result < 0 ? (int)-result : errno;
    return result < 0 ? -1 : result;
}

static void wait_if_shut(void)
{
    enum gate shut = GATE_SHUT;
    if (atomic_compare_exchange_strong(&gate, &shut, GATE_HAS_WRITE)) {
        while (gate != GATE_OPEN)
            raw_sleep_ms(1);
    }
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    if (size >= GATED_SIZE)
        wait_if_shut();
    return pass(RAW(write, fd, bytes, size));
}

/* The shim sends the rest of a cut write so. If it was kept waiting, so is its result. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    bool was_shut = gate == GATE_SHUT;
    wait_if_shut();
    long result = RAW(sendmsg, fd, message, flags);
    gate = was_shut ? GATE_SHUT : GATE_OPEN;
    wait_if_shut();
    return pass(result);
}
