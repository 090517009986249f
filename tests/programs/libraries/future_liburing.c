/* With the code of this machine's liburing, this makes a release that the shim cannot know. */
#include "future_liburing.h"

int io_uring_major_version(void)
{
    return 2;
}

int io_uring_minor_version(void)
{
    return 99;
}

int io_uring_submit_in_a_new_way(struct io_uring *ring)
{
    return io_uring_submit(ring);
}
