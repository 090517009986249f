#ifndef FUTURE_LIBURING_H
#define FUTURE_LIBURING_H

#include <liburing.h>

int io_uring_major_version(void);
int io_uring_minor_version(void);
int io_uring_submit_in_a_new_way(struct io_uring *ring);

#endif
