#include "scenario.h"

#include "tests/support/own_shim.h"
#include "tests/support/raw.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77,
};

static struct scenario *first;
static struct scenario **last = &first;
static const char *chosen_way = "";
static atomic_bool *way_was_taken; /* shared, since a child may be the one to take it */

void scenario_register(struct scenario *scenario)
{
    *last = scenario;
    last = &scenario->next;
}

bool way(const char *name)
{
    if (strcmp(name, chosen_way) != 0)
        return false;
    atomic_store_explicit(way_was_taken, true, memory_order_relaxed);
    return true;
}

bool either_way(const char *one, const char *other)
{
    CHECK(way(one) || way(other));
    return way(one);
}

bool running_on(unsigned platforms)
{
    unsigned present = getenv("SCENARIO_EMULATED") ? ON_QEMU : 0;
    present |= getenv("SCENARIO_UNIX") ? ON_UNIX : 0;
#ifdef __SANITIZE_ADDRESS__
    present |= ON_ASAN;
#endif
#ifdef __SANITIZE_THREAD__
    present |= ON_TSAN;
#endif
#ifndef __GLIBC__
    present |= ON_MUSL;
#endif
    return present & platforms;
}

void skip(const char *reason)
{
    RAW(write, STDOUT_FILENO, reason, strlen(reason));
    raw_exit(EXIT_SKIPPED);
}

void skip_on(unsigned platforms, const char *reason)
{
    if (running_on(platforms))
        skip(reason);
}

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool keep_waiting(long start)
{
    struct timespec moment = {.tv_nsec = 200000};
    RAW(nanosleep, &moment);
    return now_ms() - start < PATIENCE_MS;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static int list(void)
{
    for (const struct scenario *each = first; each; each = each->next) {
        printf("%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", each->file, each->name, or_empty(each->ways),
               or_empty(each->profiles), or_empty(each->settings), each->faults ? "faults" : "",
               each->tcp_only ? "tcp_only" : "", or_empty(each->retires),
               or_empty(each->kernel_only));
    }
    return EXIT_SUCCESS;
}

static const char *preloaded;

_Noreturn void exec_again(const char *name)
{
    setenv("LD_PRELOAD", preloaded, true);
    execl("/proc/self/exe", "scenarios", name, chosen_way, NULL);
    FAIL("cannot start again");
}

static int run(const struct scenario *scenario)
{
    way_was_taken = shared_memory(sizeof *way_was_taken);
    struct rlimit cores;
    MUST(getrlimit(RLIMIT_CORE, &cores));
    MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){0, cores.rlim_max}));

    /* The loader only warns of a library that it cannot preload. */
    if (!getauxval(AT_SECURE))
        CHECK_THAT(shim_is_loaded(), ==,
                   strstr(or_empty(getenv("LD_PRELOAD")), "writefold") != NULL);
    /* The system's own programs, which some scenarios run, cannot load a variant build. */
    preloaded = strdup(or_empty(getenv("LD_PRELOAD")));
    unsetenv("LD_PRELOAD");

    scenario->run();
    if (scenario->ways && !*way_was_taken)
        FAIL("%s has no way \"%s\"", scenario->name, chosen_way);
    return EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "--list") == 0)
        return list();
    if (count == 3)
        chosen_way = arguments[2];
    for (const struct scenario *each = first; each && count > 1; each = each->next) {
        if (strcmp(each->name, arguments[1]) == 0)
            return run(each);
    }
    fprintf(stderr, "usage: scenarios --list | NAME [WAY], with a NAME from that list\n");
    return EXIT_USAGE;
}
