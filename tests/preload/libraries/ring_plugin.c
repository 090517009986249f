/* A module that brings liburing with it, out of sight of the libraries loaded at the start. */
#include <liburing.h>

ssize_t plugin_write(int fd, const void *bytes, size_t size);

ssize_t plugin_write(int fd, const void *bytes, size_t size)
{
    struct io_uring ring;
    struct io_uring_cqe *done;
    int result = io_uring_queue_init(1, &ring, 0);
    if (result)
        return result;
    io_uring_prep_send(io_uring_get_sqe(&ring), fd, bytes, size, 0);
    result = io_uring_submit(&ring) == 1 && !io_uring_wait_cqe(&ring, &done) ? done->res : -1;
    io_uring_queue_exit(&ring);
    return result;
}
