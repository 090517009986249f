/* A write from memory that cannot be read gives EFAULT, raises no signal and harms no other write.
 */
#include "../support/program.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum call {
    WRITE,
    SEND,
    WRITEV,
    SENDMSG,
    CALLS
};

static struct link *connection;
static char *bad;

static char *make_bad_buffer(void)
{
    size_t page = (size_t)getpagesize();
    int file = MUST(memfd_create("page", 0));
    MUST(ftruncate(file, (off_t)(3 * page)));
    char *pages = mmap(NULL, 3 * page, PROT_READ, MAP_SHARED, file, 0);
    CHECK(pages != MAP_FAILED);
    if (told("truncated"))
        MUST(ftruncate(file, 0));
    /* The shim maps nothing as small as this hole. */
    if (told("unmapped"))
        MUST(munmap(pages + page, page));
    if (told("prot_none") || told("partly_readable") || told("bad_vector"))
        MUST(mprotect(pages + page, page, PROT_NONE));
    return told("null") ? NULL : pages + page - (told("partly_readable") ? RECORD_SIZE / 2 : 0);
}

static long write_badly(enum call call)
{
    int fd = connection->near;
    struct iovec part = {bad, RECORD_SIZE};
    struct iovec *parts = told("bad_vector") ? (void *)bad : &part;
    switch (call) {
    case WRITE:
        return write(fd, bad, RECORD_SIZE);
    case SEND:
        return send(fd, bad, RECORD_SIZE, MSG_NOSIGNAL);
    case WRITEV:
        return writev(fd, parts, 1);
    default:
        return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 1}, 0);
    }
}

static void mask_all(int how)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(how, &all, NULL);
}

static void *write_well_and_badly(void *unused)
{
    bool may_queue = !told("blocked_thread") && !told("ignored");
    for (int round = 0; round < ROUNDS * CALLS; round++) {
        link_hold(connection, may_queue ? IN_QUEUE : ANYWHERE);
        if (told("blocked_in_a_batch"))
            mask_all(SIG_BLOCK);
        long result = write_badly(round % CALLS);
        /* The kernel takes the readable part if one of its own buffers happens to end there. */
        if (result > 0 && result <= RECORD_SIZE / 2 && told("partly_readable"))
            link_expect(connection, bad, (size_t)result);
        else
            CHECK_FAILS(result, EFAULT);
        if (told("blocked_in_a_batch"))
            mask_all(SIG_UNBLOCK);
    }
    link_receive_all(connection);
    return unused;
}

static void complain(int number)
{
    fail("the program's handler got signal %d", number);
}

void program(void)
{
    connection = link_open();
    bad = make_bad_buffer();
    if (!told("no_handler")) {
        void (*handler)(int) = told("ignored") ? SIG_IGN : complain;
        handle(SIGSEGV, handler, 0);
        handle(SIGBUS, handler, 0);
    }
    if (told("blocked_thread")) {
        pthread_t thread;
        mask_all(SIG_BLOCK);
        CHECK_THAT(pthread_create(&thread, NULL, write_well_and_badly, NULL), ==, 0);
        mask_all(SIG_UNBLOCK);
        pthread_join(thread, NULL);
    } else {
        write_well_and_badly(NULL);
    }
}
