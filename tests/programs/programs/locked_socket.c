/* A server hands a connection to a worker and closes it. The worker then takes a file lock on it.
 */
#include "../support/program.h"

#include <sys/socket.h>

/* Sends `fd`, or receives a descriptor if that is -1. */
static int pass(int channel, int fd)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof fd)];
    } control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    CHECK_THAT(fd < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, 0), ==, 1);
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

static void lock(int fd)
{
    struct flock all = {.l_type = F_WRLCK};
    if (told("lockf"))
        MUST(lockf(fd, F_TLOCK, 0));
    if (told("query")) {
        MUST(fcntl(fd, F_GETLK, &all));
        CHECK_THAT(all.l_type, ==, F_UNLCK);
    }
}

static _Noreturn void work(struct link *link, int channel)
{
    int fd = told("passed") ? pass(channel, -1) : link->near;
    CHECK_THAT(read(channel, &(char){0}, 1), ==, 1);
    link->near = fd;
    lock(fd);
    /* The queue shows that the shim still learns that the worker is the only owner. */
    link_hold(link, IN_QUEUE);
    lock(fd);
    exit(0);
}

void program(void)
{
    int channel[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
    struct link *link = link_new();
    if (told("forked"))
        link_connect(link);
    pid_t worker = MUST(fork());
    if (!worker)
        work(link, channel[1]);
    if (told("passed")) {
        link_connect(link);
        pass(channel[0], link->near);
    }
    MUST(close(link->near));
    MUST(write(channel[0], "", 1));
    await_success(worker);
    link_receive_end(link);
}
