/* Scenarios that need liburing, in a program of their own since linking it is a part of them. */
#include "../support/all.h"

#include <liburing.h>
#include <unistd.h>

static struct io_uring ring;

static void open_ring(void)
{
    if (io_uring_queue_init(8, &ring, way("polled") ? IORING_SETUP_SQPOLL : 0) != 0)
        skip("io_uring is not to be had here");
}

/* Returns the result of the one request. */
static int submit_somehow(void)
{
    struct io_uring_cqe *done;
    if (way("submit_and_wait"))
        MUST(io_uring_submit_and_wait(&ring, 1));
    else if (way("submit_and_wait_timeout"))
        MUST(io_uring_submit_and_wait_timeout(&ring, &done, 1, &(struct __kernel_timespec){9, 0},
                                              NULL));
    else if (way("submit_and_get_events"))
        MUST(io_uring_submit_and_get_events(&ring));
    else
        MUST(io_uring_submit(&ring));
    MUST(io_uring_wait_cqe(&ring, &done));
    int result = done->res;
    io_uring_cqe_seen(&ring, done);
    return MUST(result);
}

SCENARIO(a_send_through_a_ring_does_not_overtake_and_holding_goes_on,
         .ways = "submit submit_and_wait submit_and_wait_timeout submit_and_get_events polled")
{
    way("submit");
    open_ring();
    struct link *link = link_open(0);
    for (int round = 0; round < 3; round++) {
        hold(link);
        io_uring_prep_send(io_uring_get_sqe(&ring), link->fd, next_bytes(link, SMALL), SMALL, 0);
        CHECK_THAT(submit_somehow(), ==, SMALL);
    }
    finish(link);
}

SCENARIO(an_end_through_a_ring_loses_nothing, .ways = "shutdown close")
{
    open_ring();
    struct link *link = link_holding(0);
    if (either_way("shutdown", "close"))
        io_uring_prep_shutdown(io_uring_get_sqe(&ring), link->fd, SHUT_WR);
    else
        io_uring_prep_close(io_uring_get_sqe(&ring), link->fd);
    submit_somehow();
    expect_end(link);
}

SCENARIO(a_number_that_a_ring_closes_and_reuses_loses_no_write)
{
    open_ring();
    struct link *next = link_new(0);
    int listener = listen_on(0, 0);
    struct link *old = link_from(listener);
    hold(old);
    io_uring_prep_close(io_uring_get_sqe(&ring), old->fd);
    submit_somehow();
    peer_dial(next, listener);
    io_uring_prep_accept(io_uring_get_sqe(&ring), listener, NULL, NULL, 0);
    next->fd = submit_somehow();
    CHECK_THAT(next->fd, ==, old->fd);
    put_burst(next);
    finish(next);
    expect_end(old);
}
