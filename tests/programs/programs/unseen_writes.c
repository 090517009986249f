/* Some writes to a socket go through libc's usual names, and others by a way that no hook sees. */
#include "../support/program.h"

#include <dlfcn.h>
#include <sys/uio.h>

static long write_unseen(int fd, const char *record)
{
    if (told("raw_write"))
        return RAW(write, fd, record, RECORD_SIZE);
    /* As in a debug build of rustix, the search of the code cannot find these calls' numbers. */
    if (told("raw_sendto"))
        return RAW(sendto, fd, record, RECORD_SIZE);
    if (told("raw_writev"))
        return RAW(writev, fd, (&(struct iovec){(void *)record, RECORD_SIZE}), 1);
    CHECK(told("own_handle"));
    __typeof__(&write) own = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "write");
    return own(fd, record, RECORD_SIZE);
}

void program(void)
{
    struct link *link = link_open();
    if (told("late"))
        link_hold(link, IN_QUEUE);
    int records_between = told("seldom") ? 50 : 3;
    double deadline = deadline_from_now();
    for (int held = 0; held < 100;) {
        check_deadline(deadline, "too few writes were held");
        CHECK_THAT(write_unseen(link->near, link_next_record(link)), ==, RECORD_SIZE);
        link_write(link, records_between);
        held += link_is_held(link, ANYWHERE);
    }
    link_receive_all(link);
}
