/* A call that would have closed one of a socket's two descriptors fails, so both stay in use. */
#include "../support/program.h"

#define BAD_FLAGS 0x40000000
#define NOT_OPEN 999

static void fail_to_close(int fd)
{
    if (told("dup3_flags"))
        CHECK_FAILS(dup3(STDIN_FILENO, fd, BAD_FLAGS), EINVAL);
    if (told("dup3_source"))
        CHECK_FAILS(dup3(NOT_OPEN, fd, 0), EBADF);
    if (told("dup3_itself"))
        CHECK_FAILS(dup3(fd, fd, 0), EINVAL);
    if (told("dup3_by_syscall"))
        CHECK_FAILS(syscall(SYS_dup3, STDIN_FILENO, fd, BAD_FLAGS), EINVAL);
    if (told("dup2_source"))
        CHECK_FAILS(dup2(NOT_OPEN, fd), EBADF);
    if (told("close_range_flags"))
        CHECK_FAILS(close_range((unsigned)fd, (unsigned)fd, BAD_FLAGS), EINVAL);
    if (told("close_range_by_syscall"))
        CHECK_FAILS(syscall(SYS_close_range, fd, fd, BAD_FLAGS), EINVAL);
}

void program(void)
{
    struct link *link = link_open();
    int descriptors[] = {link->near, MUST(dup(link->near))};
    link_hold(link, IN_QUEUE);
    fail_to_close(descriptors[1]);
    for (int round = 0; round < ROUNDS; round++) {
        link->near = descriptors[round % 2];
        link_hold(link, ANYWHERE);
    }
    link_receive_all(link);
}
