/* A forking server has just enough tasks for its children, each of which writes bursts. */
#include "../support/program.h"

#include <sys/resource.h>

#define FEW_TASKS 12
#define MANY_TASKS 100000

static void limit_tasks(rlim_t most)
{
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NPROC, &limit));
    limit.rlim_cur = most < limit.rlim_max ? most : limit.rlim_max;
    MUST(setrlimit(RLIMIT_NPROC, &limit));
}

/* The child has written when this returns, and stays until the end of `lifeline`. */
static pid_t serve(int lifeline[2], bool must_hold)
{
    int has_written[2];
    MUST(pipe(has_written));
    pid_t child = MUST(fork());
    if (!child) {
        struct link *link = link_open();
        link_write(link, 1000);
        if (must_hold)
            link_hold(link, IN_QUEUE);
        link_receive_all(link);
        close(lifeline[1]);
        close(has_written[1]);
        exit(MUST(read(lifeline[0], &(char){0}, 1)));
    }
    close(has_written[1]);
    MUST(read(has_written[0], &(char){0}, 1));
    return child;
}

void program(void)
{
    /* The limit counts all tasks of a user, and does not bind root. */
    if (geteuid() || setuid((uid_t)(50000 + getpid() % 10000)))
        skip("it needs root");
    int lifeline[2];
    pid_t children[FEW_TASKS];
    MUST(pipe(lifeline));
    limit_tasks(FEW_TASKS);
    if (told("parent_writes"))
        link_write(link_open(), 1000);
    for (int i = 1; i < FEW_TASKS; i++)
        children[i] = serve(lifeline, false);
    limit_tasks(MANY_TASKS);
    children[0] = serve(lifeline, true);
    close(lifeline[1]);
    for (int i = 0; i < FEW_TASKS; i++)
        await_success(children[i]);
}
