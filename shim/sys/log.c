#include "sys/log.h"

#include "common/numbers.h"
#include "sys/kernel.h"

#include <poll.h>
#include <unistd.h>

static _Atomic enum log_level level_in_force = LOG_LEVEL_WARN;

void log_set_level(enum log_level level)
{
    POKE(level_in_force, level);
}

bool log_wants(enum log_level level)
{
    return level <= PEEK(level_in_force);
}

void log_add_prefix(struct text *text)
{
    text_add(text, "writefold[");
    text_add_number(text, (uint64_t)KERNEL(SYS_getpid));
    text_add(text, "]: ");
}

static void write_to_stderr(const struct text *text, bool may_wait)
{
    /* A daemon that closed stderr may have a client's connection under that number now. */
    int family = kernel_int_option(STDERR_FILENO, SOL_SOCKET, SO_DOMAIN, AF_UNSPEC);
    /* With no reader, SIGPIPE would end the program. */
    struct pollfd state = {.fd = STDERR_FILENO, .events = POLLOUT};
    KERNEL(SYS_ppoll, &state, 1, &(struct timespec){0});
    bool takes_it = state.revents == POLLOUT || (may_wait && !state.revents);
    if (family != AF_INET && family != AF_INET6 && takes_it)
        KERNEL(SYS_write, STDERR_FILENO, text->data, text->length);
}

void log_to_stderr(const struct text *text)
{
    write_to_stderr(text, true);
}

void log_line(enum log_level level, const char *first, const char *second)
{
    if (!log_wants(level))
        return;
    char buffer[SETTING_TEXT_MAX];
    struct text line = text_in(buffer, sizeof buffer - 1);
    log_add_prefix(&line);
    text_add(&line, first);
    text_add(&line, second);
    buffer[line.length++] = '\n';
    write_to_stderr(&line, false);
}

void log_socket(int fd, const char *event, const char *detail)
{
    if (!log_wants(LOG_LEVEL_DEBUG))
        return;
    char buffer[96];
    struct text start = text_in(buffer, sizeof buffer);
    text_add(&start, "socket ");
    text_add_number(&start, (uint64_t)fd);
    text_add(&start, ": ");
    text_add(&start, event);
    log_line(LOG_LEVEL_DEBUG, buffer, detail);
}
