/* Every way for a connection to end. */
#include "../support/companion.h"
#include "actor.h"
#include "tests/support/loopback.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ThreadSanitizer does not see the first two, and takes the number's next use for a race. */
#ifdef __SANITIZE_THREAD__
#define FIRST_WAY_TO_CLOSE 2
#else
#define FIRST_WAY_TO_CLOSE 0
#endif

static int close_by_stdio(int fd)
{
    FILE *stream = fdopen(fd, "w");
    return stream ? fclose(stream) : -1;
}

static int close_by_dup2(int fd)
{
    int null = MUST(open("/dev/null", O_WRONLY | O_CLOEXEC));
    MUST(dup2(null, fd));
    MUST(write(fd, "for nobody", 10));
    MUST(close(null));
    return close(fd);
}

static int close_somehow(struct actor *actor, int fd)
{
    switch (roll_between(&actor->dice, FIRST_WAY_TO_CLOSE, 7)) {
    case 0:
        return (int)syscall(SYS_close, fd);
    case 1:
        return close_range((unsigned)fd, (unsigned)fd, 0);
    case 2:
        return close_by_stdio(fd);
    case 3:
        return close_by_dup2(fd);
    default:
        return close(fd);
    }
}

/* Closes every name, and meanwhile puts a file on a number that has just become free. */
static void finish(struct actor *actor, struct connection *connection)
{
    while (connection->name_count)
        observe_call(actor, "close",
                     close_somehow(actor, connection->names[--connection->name_count]));
    int file = MUST(memfd_create("next owner", MFD_CLOEXEC));
    observe_call(actor, "a write to the number's next owner", write(file, "file", 4));
    observe_call(actor, "the file's size at once", lseek(file, 0, SEEK_END));
    semaphore_take(&connection->link->ended);
    observe_call(actor, "the file's size later", lseek(file, 0, SEEK_END));
    MUST(close(file));
    MUST(close(connection->room_epoll));
    connection->link->open = false;
}

static void finish_whole(struct actor *actor, struct connection *connection)
{
    const struct link *link = connection->link;
    finish(actor, connection);
    observe(actor, "the error that ended the peer's stream", link->end_error);
    observe(actor, "bytes that the peer got", (long)link->received);
    if (link->received != link->written)
        actor_fail(actor, "the peer did not get all that was written");
}

void end_by_close(struct actor *actor, struct connection *connection)
{
    finish_whole(actor, connection);
}

static void observe_broken_pipe(struct actor *actor, int fd)
{
    observe_call(actor, "a write after the end", write(fd, actor->scratch, 8));
    observe(actor, "its SIGPIPEs", take_sigpipes());
    observe_call(actor, "a send after the end", send(fd, actor->scratch, 8, MSG_NOSIGNAL));
    observe(actor, "its SIGPIPEs despite MSG_NOSIGNAL", take_sigpipes());
}

static void observe_end_of_input(struct actor *actor, int fd)
{
    observe_call(actor, "a wait for the end of input", await_input(actor, fd, true));
    observe_call(actor, "a read at the end of input", read(fd, actor->scratch, 1));
}

void end_by_shutdown(struct actor *actor, struct connection *connection)
{
    connection->link->awaits_fin = true;
    observe_call(actor, "shutdown", shutdown(any_name(actor, connection), SHUT_WR));
    observe_broken_pipe(actor, any_name(actor, connection));
    observe_end_of_input(actor, any_name(actor, connection));
    finish_whole(actor, connection);
}

void end_after_half_close(struct actor *actor, struct connection *connection)
{
    put_cue(actor, connection, CUE_HALF_CLOSE);
    observe_end_of_input(actor, any_name(actor, connection));
    semaphore_take(&connection->link->acted);
    write_run(actor, connection);
    finish_whole(actor, connection);
}

/* Returns the first error of up to `count` writes, or 0. */
static int write_until_error(struct actor *actor, struct link *link, int fd, uint64_t count)
{
    for (; count; count--) {
        ssize_t sent = write(fd, board->pattern + pattern_index(link, link->written),
                             roll_small_length(actor));
        if (sent < 0)
            return errno;
        link->written += (uint64_t)sent;
    }
    return 0;
}

/* A Unix socket has no reset. Here the peer closes with nothing unread. */
static void end_by_departure(struct actor *actor, struct connection *connection)
{
    int fd = any_name(actor, connection);
    connection_set_nonblocking(connection, false);
    put_cue(actor, connection, CUE_RESET);
    observe_end_of_input(actor, fd);

    struct dice untouched_by_timing = actor->dice;
    int error = write_until_error(actor, connection->link, fd, UINT64_MAX);
    actor->dice = untouched_by_timing;
    observe(actor, "the error after the peer has closed", error);
    observe(actor, "SIGPIPEs with the first error", take_sigpipes());
    observe_broken_pipe(actor, fd);
    semaphore_take(&connection->link->acted);
    finish(actor, connection);
}

/*
 * How many writes succeed before a reset shows is a matter of timing. What is determined is that
 * it shows exactly once, in whichever call comes to ask, and that the pipe is broken afterwards.
 */
void end_by_reset(struct actor *actor, struct connection *connection)
{
    if (!is_tcp(connection->link)) {
        end_by_departure(actor, connection);
        return;
    }
    enum {
        BY_WRITE,
        BY_READ,
        BY_SO_ERROR
    } asking = roll_below(&actor->dice, 3);
    uint64_t writes = asking == BY_WRITE ? UINT64_MAX : roll_below(&actor->dice, 20);
    bool after_the_reset = one_in(&actor->dice, 2);
    int fd = any_name(actor, connection);
    connection_set_nonblocking(connection, false);
    put_cue(actor, connection, CUE_RESET);
    if (after_the_reset)
        observe_call(actor, "a wait for the reset", await_input(actor, fd, true));

    struct dice untouched_by_timing = actor->dice;
    int error = write_until_error(actor, connection->link, fd, writes);
    if (!error && asking == BY_READ)
        error = read(fd, actor->scratch, 1) < 0 ? errno : 0;
    if (!error && asking == BY_SO_ERROR && await_input(actor, fd, true) == 1)
        error = get_option(fd, SOL_SOCKET, SO_ERROR);
    actor->dice = untouched_by_timing;

    observe(actor,
            asking == BY_WRITE  ? "the reset's error, asked by write"
            : asking == BY_READ ? "the reset's error, asked by read"
                                : "the reset's error, asked by SO_ERROR",
            error);
    observe(actor, "SIGPIPEs with the first error", take_sigpipes());
    observe_broken_pipe(actor, fd);
    observe_end_of_input(actor, fd);
    observe(actor, "SO_ERROR afterwards", get_option(fd, SOL_SOCKET, SO_ERROR));
    semaphore_take(&connection->link->acted);
    finish(actor, connection);
}
