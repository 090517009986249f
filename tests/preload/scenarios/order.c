/* Bytes that reach the socket past the queue must not overtake those in it. */
#include "../support/all.h"

#include <aio.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

SCENARIO(held_bytes_go_before_those_of_another_call, .ways = OTHER_WRITE_CALLS)
{
    struct link *link = link_holding(0);
    CHECK_THAT(write_somehow(link->fd, next_bytes(link, SMALL), SMALL), ==, SMALL);
    hold(link);
    finish(link);
}

SCENARIO(held_bytes_go_before_a_large_write, .ways = WRITE_CALLS)
{
    struct link *link = link_holding(0);
    CHECK_THAT(write_somehow(link->fd, next_bytes(link, LARGE), LARGE), ==, LARGE);
    expect_delivered(link);
    hold(link);
    finish(link);
}

/* With the held bytes in front, the gathered write would have one part too many. */
SCENARIO(a_write_of_the_most_parts_follows_held_bytes, .ways = "small large")
{
    static struct iovec parts[UIO_MAXIOV];
    size_t part_size = either_way("small", "large") ? 1 : SMALL;
    struct link *link = link_holding(0);
    char *bytes = next_bytes(link, UIO_MAXIOV * part_size);
    for (size_t i = 0; i < UIO_MAXIOV; i++)
        parts[i] = (struct iovec){bytes + i * part_size, part_size};
    CHECK_THAT(writev(link->fd, parts, UIO_MAXIOV), ==, UIO_MAXIOV * part_size);
    finish(link);
}

static ssize_t send_unusually(int fd, char *bytes, size_t size)
{
    struct sockaddr_in address;
    socklen_t address_size = sizeof address;
    MUST(getpeername(fd, (struct sockaddr *)&address, &address_size));
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {0};

    if (way("MSG_EOR"))
        return send(fd, bytes, size, MSG_EOR);
    if (way("MSG_DONTROUTE"))
        return sendmsg(fd, &message, MSG_DONTROUTE);
    if (way("sendto_address"))
        return sendto(fd, bytes, size, 0, (struct sockaddr *)&address, address_size);
    if (way("sendmsg_address")) {
        message.msg_name = &address;
        message.msg_namelen = address_size;
    } else if (way("control_data")) {
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SO_TIMESTAMPING;
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(fd, &message, 0);
}

/* A queue of bytes cannot remember these, so the call itself must reach the kernel. */
SCENARIO(an_unusual_send_flushes_and_is_passed_on,
         .ways = "MSG_EOR MSG_DONTROUTE sendto_address sendmsg_address control_data",
         .tcp_only = true)
{
    struct link *link = link_holding(0);
    CHECK_THAT(send_unusually(link->fd, next_bytes(link, SMALL), SMALL), ==, SMALL);
    expect_delivered(link);
    hold(link);
    finish(link);
}

SCENARIO(urgent_data_stays_urgent_and_in_its_place)
{
    struct link *link = link_holding(0);
    MUST(raw_set_option(link->peer, SOL_SOCKET, SO_OOBINLINE, 1));
    CHECK_THAT(send(link->fd, next_bytes(link, 1), 1, MSG_OOB), ==, 1);
    AWAIT(raw_poll(link->peer, POLLPRI) & POLLPRI);
    finish(link);
}

__attribute__((format(printf, 2, 3))) static int print_from_list(int fd, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int printed = way("vdprintf") ? vdprintf(fd, format, arguments)
                                  : GLIBC(__vdprintf_chk)(fd, 1, format, arguments);
    va_end(arguments);
    return printed;
}

static int print_somehow(int fd, const char *bytes)
{
    static FILE *stream;
    if (way("dprintf"))
        return dprintf(fd, "%.*s", SMALL, bytes);
    if (way("__dprintf_chk"))
        return GLIBC(__dprintf_chk)(fd, 1, "%.*s", SMALL, bytes);
    if (way("vdprintf") || way("__vdprintf_chk"))
        return print_from_list(fd, "%.*s", SMALL, bytes);
    if (way("fdopen") && !stream)
        stream = fdopen(fd, "w");
    CHECK(stream);
    int printed = fprintf(stream, "%.*s", SMALL, bytes);
    MUST(fflush(stream));
    return printed;
}

/* stdio calls write inside libc. The second round shows that one flush is not enough. */
SCENARIO(stdio_does_not_overtake, .ways = "fdopen dprintf vdprintf __dprintf_chk __vdprintf_chk")
{
    struct link *link = link_holding(0);
    for (int round = 0; round < 2; round++) {
        CHECK_THAT(print_somehow(link->fd, next_bytes(link, SMALL)), ==, SMALL);
        put_burst(link);
    }
    (way("fdopen") ? expect_direct : hold_shared)(link);
    expect_demotion(DEMOTION_STDIO);
    finish(link);
}

static int submit_somehow(struct aiocb *request)
{
    struct aiocb64 *wide_request = (struct aiocb64 *)request;
    if (way("aio_write"))
        return aio_write(request);
    if (way("aio_write64"))
        return aio_write64(wide_request);
    if (way("lio_listio"))
        return lio_listio(LIO_WAIT, &request, 1, NULL);
    return way("lio_listio64") ? lio_listio64(LIO_WAIT, &wide_request, 1, NULL) : -1;
}

SCENARIO(posix_aio_does_not_overtake, .ways = "aio_write aio_write64 lio_listio lio_listio64")
{
    skip_on(ON_TSAN, "ThreadSanitizer does not know the threads that libc starts for AIO");
    struct link *link = link_holding(0);
    for (int round = 0; round < 2; round++) {
        struct aiocb request = {.aio_fildes = link->fd,
                                .aio_lio_opcode = LIO_WRITE,
                                .aio_buf = next_bytes(link, SMALL),
                                .aio_nbytes = SMALL,
                                .aio_sigevent.sigev_notify = SIGEV_NONE};
        MUST(submit_somehow(&request));
        AWAIT(aio_error(&request) != EINPROGRESS);
        CHECK_THAT(aio_return(&request), ==, SMALL);
        put_burst(link);
    }
    expect_demotion(DEMOTION_AIO);
    finish(link);
}

/* As under inetd. stdout writes past the hooks, and no fdopen gives warning. */
SCENARIO(nothing_is_held_on_a_standard_descriptor_or_its_alias, .ways = "dup2 accept alias")
{
    struct link *link = link_new(0);
    int listener = listen_on(0, 0);
    if (way("accept") || way("alias"))
        MUST(close(STDOUT_FILENO));
    link_accept(link, listener);
    if (way("dup2")) {
        hold(link);
        MUST(dup2(link->fd, STDOUT_FILENO));
    } else if (way("alias")) {
        link->fd = MUST(dup(STDOUT_FILENO));
    }
    for (int round = 0; round < 2; round++) {
        put_burst(link);
        put_on(link, STDOUT_FILENO, SMALL);
        printf("%.*s", SMALL, next_bytes(link, SMALL));
        MUST(fflush(stdout));
    }
    expect_direct(link);
}

SCENARIO(nothing_is_held_on_descriptor_zero)
{
    struct link *link = link_new(0);
    int listener = listen_on(0, 0);
    MUST(close(STDIN_FILENO));
    link_accept(link, listener);
    CHECK_THAT(link->fd, ==, STDIN_FILENO);
    expect_direct(link);
}

SCENARIO(perror_does_not_overtake)
{
    struct link *link = link_holding(0);
    flush(link);
    expect_delivered(link);
    int real_stderr = MUST(dup(STDERR_FILENO));
    MUST(dup2(link->fd, STDERR_FILENO));
    bool written = write(link->fd, "one ", 4) == 4 && write(STDERR_FILENO, "two ", 4) == 4;
    errno = EPERM;
    perror("three");
    MUST(dup2(real_stderr, STDERR_FILENO));

    char text[] = "one two three";
    CHECK(written);
    MUST(RAW(recvfrom, link->peer, memset(text, 0, sizeof text), sizeof text - 1, MSG_WAITALL));
    CHECK(strcmp(text, "one two three") == 0);
}

/* Only the caller's RUNPATH finds the module, so the shim's dlopen must not become the caller. */
SCENARIO(a_loaded_module_does_not_overtake, .kernel_only = "RTLD_DEEPBIND",
         .ways = "RTLD_DEEPBIND RTLD_LOCAL")
{
    enum {
        DEEP_BINDING = 8
    }; /* musl has no such name */
    skip_on(ON_ASAN | ON_TSAN, "the sanitizers refuse deep binding, and hide the caller");
    bool binds_deeply = either_way("RTLD_DEEPBIND", "RTLD_LOCAL");
    if (binds_deeply)
        skip_on(ON_MUSL, "musl has no deep binding");
    struct link *link = link_holding(0);
    void *module = dlopen("libplugin.so", RTLD_NOW | (binds_deeply ? DEEP_BINDING : 0));
    CHECK(module);
    __typeof__(write) *plugin_write = dlsym(module, "plugin_write");
    for (int round = 0; round < 2; round++) {
        CHECK_THAT(plugin_write(link->fd, next_bytes(link, SMALL), SMALL), ==, SMALL);
        put_burst(link);
    }
    /* By a bare name, the shim cannot see the call return, so it cannot mend the module. */
    (binds_deeply ? hold_beside_raw_code : hold_in_queue)(link);
    finish(link);
}
