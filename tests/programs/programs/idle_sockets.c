/*
 * Under callgrind, this counts the instructions of calls that end the batches, first with no idle
 * sockets and then with many. Each call's count is a dump with a name such as "dlopen few".
 */
#include "../support/program.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <valgrind/callgrind.h>

#define IDLE_SOCKETS 4000

static char *page;

static void repair(int number)
{
    (void)number;
    mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void fault(void)
{
    MUST(mprotect(page, 1, PROT_NONE));
    *(volatile char *)page = 1;
}

static void ignore_and_restore(void)
{
    signal(SIGPIPE, signal(SIGPIPE, SIG_IGN));
}

static void load(void)
{
    dlclose(dlopen("libc.so.6", RTLD_LAZY));
}

static void output(void)
{
    MUST(write(STDOUT_FILENO, ".", 1));
}

static void count(struct link *link, const char *sockets)
{
    static const struct {
        const char *name;
        void (*call)(void);
    } events[] = {
        {"signal", ignore_and_restore}, {"dlopen", load}, {"fault", fault}, {"output", output}};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s %s", events[i].name, sockets);
        for (int round = 0; round < 3; round++) {
            link_hold(link, IN_QUEUE);
            CALLGRIND_ZERO_STATS;
            events[i].call();
            CALLGRIND_DUMP_STATS_AT(name);
        }
    }
}

void program(void)
{
    page = map_pages(1, PROT_NONE);
    handle(SIGSEGV, repair, 0);
    struct link *link = link_open();
    count(link, "few");
    for (int i = 0; i < IDLE_SOCKETS; i++)
        stream_socket(AF_INET);
    count(link, "many");
    link_receive_all(link);
}
