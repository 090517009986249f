/* Sends through a ring right after held writes. It is built for each way to submit. */
#include "../libraries/future_liburing.h"
#include "../support/program.h"

#ifdef IMPORTS_NEW_FUNCTION
#define SUBMIT io_uring_submit_in_a_new_way
#define PLACE ANYWHERE
#else
#define SUBMIT io_uring_submit
#define PLACE IN_QUEUE
#endif

void program(void)
{
    struct io_uring ring;
    if (io_uring_queue_init(4, &ring, 0))
        skip("this kernel allows no io_uring");
    struct link *link = link_open();
    /* By now the shim has stopped comparing each write with the kernel's count. */
    for (int round = 0; round < ROUNDS; round++)
        link_hold(link, PLACE);
    for (int round = 0; round < ROUNDS; round++) {
        /* A socket that has taken a ring's bytes may count as shared. */
        link_hold(link, ANYWHERE);
        io_uring_prep_send(io_uring_get_sqe(&ring), link->near, link_next_record(link), RECORD_SIZE,
                           0);
        CHECK_THAT(SUBMIT(&ring), ==, 1);
        struct io_uring_cqe *completion;
        MUST(io_uring_wait_cqe(&ring, &completion));
        CHECK_THAT(completion->res, ==, RECORD_SIZE);
        io_uring_cqe_seen(&ring, completion);
    }
    /* A later comparison finds the ring's bytes, and must not doubt other sockets for them. */
    for (int batch = 0; batch < 300; batch++) {
        link_write(link, 16);
        link_receive_all(link);
    }
    struct link *other = link_open();
    link_hold(other, PLACE);
    link_receive_all(other);
}
