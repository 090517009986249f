/*
 * A program with one thread relies on glibc taking no locks. Its handler interrupts mallinfo2() or
 * fork(), which change nothing in the heap, so it may allocate as long as that is so.
 */
#include "../support/program.h"

#include <malloc.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#define TOO_LARGE_FOR_THE_CACHE 20000

static struct link *connection;
static volatile sig_atomic_t has_run;

static void allocate(void)
{
    free(malloc(TOO_LARGE_FOR_THE_CACHE));
}

static void run_a_child(void)
{
    pid_t child = MUST(fork());
    if (!child)
        _exit(0);
    await_success(child);
}

static void on_alarm(int number)
{
    (void)number;
    if (told("forks"))
        run_a_child();
    if (told("allocates"))
        allocate();
    if (told("exits"))
        exit(0);
    if (told("writes"))
        link_hold(connection, ANYWHERE);
    has_run = true;
}

static long threads(void)
{
    struct stat folder;
    MUST(stat("/proc/self/task", &folder));
    return (long)folder.st_nlink - 2;
}

static void interrupt(void)
{
    has_run = false;
    alarm_in(100);
    while (!has_run) {
        if (told("during_fork"))
            run_a_child();
        else
            mallinfo2();
    }
}

void program(void)
{
    /* The program is not position-independent, so the name now means its own PLT entry. */
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    CHECK(copy);
    connection = link_open();
    allocate();
    atexit(allocate);
    handle(SIGALRM, on_alarm, SA_RESTART);
    for (int round = 0; round < ROUNDS; round++) {
        /* Where the handler writes, it is the first to need a writer. */
        if (!told("writes"))
            link_hold(connection, ANYWHERE);
        if (!told("no_signal"))
            interrupt();
    }
    link_hold(connection, ANYWHERE);
    CHECK_THAT(threads(), ==, 2);
    CHECK(__libc_single_threaded);
    link_receive_all(connection);
}
