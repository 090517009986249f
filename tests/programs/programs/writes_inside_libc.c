/* A function of libc writes to the socket by itself, right after writes that are held. */
#include "../support/program.h"

#include <execinfo.h>
#include <stdarg.h>
#include <sys/eventfd.h>

__typeof__(backtrace_symbols_fd) __backtrace_symbols_fd;

__attribute__((format(printf, 2, 3))) static void print_list(int fd, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    MUST(vdprintf(fd, format, arguments));
    va_end(arguments);
}

static void print_to(int fd)
{
    void *frames[] = {(void *)program, (void *)print_to};
    if (told("backtrace_symbols_fd"))
        backtrace_symbols_fd(frames, 2, fd);
    if (told("__backtrace_symbols_fd"))
        __backtrace_symbols_fd(frames, 2, fd);
    if (told("dprintf"))
        MUST(dprintf(fd, "%d frames\n", 2));
    if (told("vdprintf"))
        print_list(fd, "%d frames\n", 2);
    if (told("eventfd_write"))
        MUST(eventfd_write(fd, 2));
}

void program(void)
{
    int ends[2];
    char text[1024];
    MUST(pipe2(ends, O_NONBLOCK));
    print_to(ends[1]);
    size_t size = (size_t)MUST(read(ends[0], text, sizeof text));

    for (int round = 0; round < ROUNDS; round++) {
        struct link *link = link_open();
        /* The first time finds bytes in the queue. Later writes must still merge somewhere. */
        for (int time = 0; time < 2; time++) {
            link_hold(link, time ? ANYWHERE : IN_QUEUE);
            link_expect(link, text, size);
            print_to(link->near);
        }
        link_receive_all(link);
    }
}
