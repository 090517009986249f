/* Changes to an epoll set that cancel out are not made, and nobody can tell. */
#include "../support/all.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int set;

static int control(int operation, int fd, uint32_t events)
{
    return epoll_ctl(set, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

/* As mosquitto does. */
static void watch(int fd, uint32_t events)
{
    if (control(EPOLL_CTL_ADD, fd, events) < 0) {
        CHECK_THAT(errno, ==, EEXIST);
        MUST(control(EPOLL_CTL_MOD, fd, events));
    }
}

static void turn_on_and_off(int fd)
{
    watch(fd, EPOLLIN | EPOLLOUT);
    watch(fd, EPOLLIN);
}

static long saved(void)
{
    return TOTAL(EPOLL_CALLS) - TOTAL(EPOLL_CALLS_MADE);
}

static int ready_now(void)
{
    return MUST(epoll_wait(set, &(struct epoll_event){0}, 1, 0));
}

/* What the kernel thinks, with no hook in the way. */
static bool kernel_has_event(void)
{
    return raw_poll(set, POLLIN);
}

static void teach(struct link *link)
{
    watch(link->fd, EPOLLIN);
    CHECK_THAT(ready_now(), ==, 0);
    long before = saved();
    for (long since = now_ms(); shim_is_loaded() && saved() == before;
         CHECK(now_ms() - since < PATIENCE_MS)) {
        /* There the calls can come too slowly to pay for one. */
        if (running_on(ON_TSAN | ON_QEMU) && !writer_count())
            earn_a_writer();
        /* Reading the counters is slow too, so it is done between bursts. */
        for (int turn = 0; turn < BURST; turn++)
            turn_on_and_off(link->fd);
    }
    CHECK_THAT(ready_now(), ==, 0);
}

static struct link *link_in_folding_set(void)
{
    struct link *link = link_open(0);
    set = MUST(epoll_create1(EPOLL_CLOEXEC));
    teach(link);
    return link;
}

static struct link *link_with_deferred_change(void)
{
    struct link *link = link_in_folding_set();
    watch(link->fd, EPOLLIN | EPOLLOUT);
    CHECK_THAT(kernel_has_event(), ==, !shim_is_loaded());
    return link;
}

SCENARIO(changes_that_cancel_out_do_not_reach_the_kernel, .profiles = "patient delay cork")
{
    struct link *link = link_in_folding_set();
    long made = TOTAL(EPOLL_CALLS_MADE);
    for (int turn = 0; turn < BURST; turn++) {
        turn_on_and_off(link->fd);
        CHECK_THAT(ready_now(), ==, 0);
    }
    CHECK_THAT(TOTAL(EPOLL_CALLS_MADE), <=, made + 1);
}

SCENARIO(a_change_is_made_within_the_window, .profiles = "defaults merge")
{
    struct link *link = link_in_folding_set();
    for (bool was_deferred = false; !was_deferred; turn_on_and_off(link->fd)) {
        watch(link->fd, EPOLLIN | EPOLLOUT);
        was_deferred = !kernel_has_event();
        AWAIT(kernel_has_event());
    }
}

static void wait_on_the_set(struct link *link)
{
    (void)link;
    if (way("thread_polls"))
        CHECK_THAT(poll(&(struct pollfd){.fd = set, .events = POLLIN}, 1, 0), ==, 1);
    else
        CHECK_THAT(ready_now(), ==, 1);
}

SCENARIO(a_change_is_made_before_anyone_could_wait_for_it,
         .ways = POLL_CALLS " SYS_epoll_pwait usleep sched_yield read thread_waits thread_polls "
                            "child system dup nested passed switched_off",
         .profiles = "plain patient")
{
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    struct link *link = link_with_deferred_change();
    if (way("SYS_epoll_pwait")) {
        CHECK_THAT(syscall(SYS_epoll_pwait, set, &(struct epoll_event){0}, 1, 0, NULL, 8), ==, 1);
    } else if (way("usleep") || way("sched_yield")) {
        MUST(way("usleep") ? usleep(1) : sched_yield());
    } else if (way("read")) {
        struct timeval moment = {.tv_usec = 1000};
        MUST(RAW(setsockopt, ends[0], SOL_SOCKET, SO_RCVTIMEO, &moment, sizeof moment));
        CHECK_FAILS(read(ends[0], &(char){0}, 1), EAGAIN);
    } else if (way("thread_waits") || way("thread_polls")) {
        pthread_t thread = start_thread(wait_on_the_set, link);
        AWAIT(pthread_tryjoin_np(thread, NULL) == 0);
    } else if (way("child")) {
        expect_success(start_child(wait_on_the_set, link));
    } else if (way("system")) {
        CHECK_THAT(system("true"), ==, 0);
    } else if (way("dup")) {
        MUST(dup(set));
    } else if (way("nested")) {
        MUST(epoll_ctl(MUST(epoll_create(1)), EPOLL_CTL_ADD, set,
                       &(struct epoll_event){.events = EPOLLIN}));
    } else if (way("passed")) {
        send_descriptor(ends[0], set);
    } else if (way("switched_off") && shim_is_loaded()) {
        shim_set(SETTING_EPOLL, "0");
        put(link, SMALL);
    } else {
        MUST(poll_somehow(ends[0], 0));
    }
    CHECK(kernel_has_event());

    /* Where somebody else may wait from now on, nothing is deferred again. */
    for (int i = 0; i < BURST; i++)
        turn_on_and_off(link->fd);
    ready_now();
    watch(link->fd, EPOLLIN | EPOLLOUT);
    bool is_shared = way("thread_waits") || way("child") || way("dup") || way("nested") ||
                     way("passed") || way("switched_off");
    CHECK_THAT(kernel_has_event(), ==, is_shared || !shim_is_loaded());
}

SCENARIO(a_change_that_arms_again_is_never_dropped, .ways = "EPOLLET EPOLLONESHOT")
{
    struct link *link = link_in_folding_set();
    uint32_t flag = either_way("EPOLLET", "EPOLLONESHOT") ? EPOLLET : EPOLLONESHOT;
    for (int round = 0; round < 3; round++) {
        MUST(control(EPOLL_CTL_MOD, link->fd, EPOLLOUT | flag));
        CHECK(kernel_has_event());
        CHECK_THAT(ready_now(), ==, 1);
        CHECK_THAT(ready_now(), ==, 0);
    }
    MUST(control(EPOLL_CTL_MOD, link->fd, EPOLLOUT));
    CHECK_THAT(ready_now(), ==, 1);
    CHECK_THAT(ready_now(), ==, 1);
}

static void remove_it(struct link *link)
{
    MUST(control(EPOLL_CTL_DEL, link->fd, 0));
}

SCENARIO(each_call_has_the_kernels_result,
         .ways = "removed removed_by_a_thread closed reused copy exclusive no_event set_closed "
                 "set_reused set_closed_in_a_range",
         .profiles = "plain patient")
{
    struct link *next = link_new(0);
    int listener = listen_on(0, 0);
    struct link *link = link_with_deferred_change();
    int fd = link->fd;
    int error = ENOENT;
    if (way("removed")) {
        remove_it(link);
    } else if (way("removed_by_a_thread")) {
        pthread_t thread = start_thread(remove_it, link);
        AWAIT(pthread_tryjoin_np(thread, NULL) == 0);
    } else if (way("closed") || way("reused")) {
        MUST(close(fd));
        if (way("closed"))
            error = EBADF;
        else
            CHECK((link_accept(next, listener), dup2(next->fd, fd) == fd));
    } else if (way("copy")) {
        fd = MUST(dup(fd));
    } else if (way("exclusive")) {
        CHECK_FAILS(control(EPOLL_CTL_MOD, fd, EPOLLOUT | EPOLLEXCLUSIVE), EINVAL);
        remove_it(link);
        MUST(control(EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLEXCLUSIVE));
        error = EINVAL;
    } else if (way("no_event")) {
        skip_on(ON_QEMU | ON_ASAN | ON_TSAN, "the emulator or sanitizer reads the event itself");
        CHECK_FAILS(epoll_ctl(set, EPOLL_CTL_MOD, fd, NULL), EFAULT);
        CHECK_THAT(ready_now(), ==, 1);
        return;
    } else if (way("set_reused")) {
        MUST(dup2(MUST(epoll_create(1)), set));
    } else {
        if (way("set_closed_in_a_range"))
            skip_on(ON_QEMU, "qemu-user lacks this system call");
        MUST(way("set_closed") ? close(set) : syscall(SYS_close_range, set, set, 0));
        error = EBADF;
    }
    CHECK_FAILS(control(EPOLL_CTL_MOD, fd, EPOLLIN), error);
    if (error == ENOENT)
        MUST(control(EPOLL_CTL_ADD, fd, EPOLLIN));
}

/* The set goes on watching the socket under a number that is gone. */
SCENARIO(a_change_is_made_before_a_close_that_a_copy_outlives, .profiles = "plain patient")
{
    struct link *link = link_with_deferred_change();
    MUST(dup(link->fd));
    MUST(close(link->fd));
    CHECK(kernel_has_event());
}

SCENARIO(a_set_whose_changes_never_cancel_out_has_them_made_at_once, .profiles = "patient")
{
    struct link *link = link_holding(0);
    set = MUST(epoll_create1(0));
    for (int turn = 0; turn < BURST; turn++) {
        watch(link->fd, turn % 2 ? EPOLLIN : EPOLLOUT);
        CHECK_THAT(kernel_has_event(), ==, turn % 2 == 0);
        ready_now();
    }
    CHECK(saved() == 0 && TOTAL(EPOLL_CALLS) > BURST);
}

SCENARIO(more_changes_than_the_shim_keeps_are_all_made, .profiles = "plain patient")
{
    enum {
        LINKS = 150
    };
    struct link *links[LINKS];
    struct epoll_event events[LINKS];
    link_in_folding_set();
    for (int i = 0; i < LINKS; i++)
        watch((links[i] = link_open(0))->fd, EPOLLIN);
    for (int i = 0; i < LINKS; i++)
        watch(links[i]->fd, EPOLLOUT);
    /* Those that did not fit have pushed out the first ones. */
    CHECK(kernel_has_event());
    for (int i = 0; i < LINKS; i += 2)
        watch(links[i]->fd, EPOLLIN);
    CHECK_THAT(epoll_wait(set, events, LINKS, 0), ==, LINKS / 2);
}
