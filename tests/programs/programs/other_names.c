/* Calls functions by names that musl exports, but that its headers turn into the usual ones. */
#include "../support/program.h"

#include <aio.h>
#include <sys/sendfile.h>

#define TWIN(name) extern __typeof__(name) name##_twin __asm__(#name "64")
TWIN(sendfile);
TWIN(aio_write);
TWIN(lio_listio);
TWIN(freopen);
TWIN(pwrite);
TWIN(lockf);

#define BODY "<body>\n"
#define BODY_SIZE (sizeof BODY - 1)

static void await_request(struct aiocb *request)
{
    while (aio_error(request) == EINPROGRESS)
        raw_sleep_ms(1);
    CHECK_THAT(aio_return(request), ==, BODY_SIZE);
}

static void send_body(struct link *link, int file)
{
    struct aiocb request = {.aio_fildes = link->near,
                            .aio_lio_opcode = LIO_WRITE,
                            .aio_buf = BODY,
                            .aio_nbytes = BODY_SIZE,
                            .aio_sigevent.sigev_notify = SIGEV_NONE};
    link_expect(link, BODY, BODY_SIZE);
    if (told("sendfile64")) {
        CHECK_THAT(sendfile_twin(link->near, file, &(off_t){0}, BODY_SIZE), ==, BODY_SIZE);
        return;
    }
    if (told("aio_write64"))
        MUST(aio_write_twin(&request));
    if (told("lio_listio64"))
        MUST(lio_listio_twin(LIO_NOWAIT, (struct aiocb *[]){&request}, 1, NULL));
    await_request(&request);
}

void program(void)
{
    int file = MUST(open("body", O_RDWR | O_CREAT, 0600));
    MUST(write(file, BODY, BODY_SIZE));
    FILE *stream = fopen("log", "w");
    CHECK(stream);
    for (int round = 0; round < ROUNDS; round++) {
        struct link *link = link_open();
        link_hold(link, IN_QUEUE);
#ifndef __GLIBC__
        if (told("posix_close")) {
            MUST(posix_close(link->near, 0));
            link_receive_end(link);
            continue;
        }
#endif
        if (told("pwrite64"))
            MUST(pwrite_twin(file, BODY, BODY_SIZE, 0));
        else if (told("lockf64"))
            MUST(lockf_twin(file, F_ULOCK, 0));
        else if (told("freopen64"))
            CHECK(fputs(BODY, stream) >= 0 && freopen_twin("log", "w", stream));
        else
            send_body(link, file);
        /* Each is a write to the socket or other output, so a kill must now lose nothing. */
        CHECK(!link_is_held(link, IN_QUEUE));
        link_receive_all(link);
    }
}
