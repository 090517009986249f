/* A FILE stays open while a socket takes over its descriptor's number, and then writes to that. */
#include "../support/program.h"

static FILE *open_stream(void)
{
    if (told("fopen"))
        return fopen("log", "w");
    if (told("freopen"))
        return freopen("log", "w", fopen("first", "w"));
    if (told("tmpfile"))
        return tmpfile();
    if (told("fdopen_file"))
        return fdopen(MUST(creat("log", 0600)), "w");
    CHECK(told("fdopen_socket"));
    return fdopen(link_open()->near, "w");
}

static void move_to(struct link *link, int number)
{
    if (told("dup2")) {
        MUST(dup2(link->near, number));
    } else if (told("close_and_dup")) {
        close(number);
        CHECK_THAT(fcntl(link->near, F_DUPFD, number), ==, number);
    }
    MUST(close(link->near));
    link->near = number;
}

void program(void)
{
    FILE *stream = open_stream();
    CHECK(stream);
    int number = fileno(stream);
    struct link *link = link_open();
    link_hold(link, IN_QUEUE);
    move_to(link, number);
    for (int round = 0; round < ROUNDS; round++) {
        link_write(link, 200);
        CHECK(fputs(link_next_record(link), stream) >= 0 && fflush(stream) == 0);
    }
    struct link *next = link_open();
    MUST(fclose(stream));
    link_receive_end(link);

    /* With the stream gone, the number is like any other. */
    move_to(next, number);
    link_hold(next, IN_QUEUE);
    link_receive_all(next);
}
