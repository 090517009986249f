/* Processes take turns on one connection, and agree on them through shared memory alone. */
#include "../support/program.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define WORKERS 3

static struct {
    pthread_mutex_t mutex;
    atomic_int turn;
    atomic_bool all_are_forked;
} * shared;

static void await(int turn)
{
    double deadline = deadline_from_now();
    while (!shared->all_are_forked || shared->turn != turn) {
        check_deadline(deadline, "another worker has not ended its turn");
        RAW(nanosleep, &(struct timespec){.tv_nsec = 20000});
    }
}

static void work(struct link *link, int worker)
{
    for (int turn = worker; turn < ROUNDS * WORKERS; turn += WORKERS) {
        await(turn);
        if (told("mutex")) {
            /* The next worker waits for the mutex meanwhile. */
            pthread_mutex_lock(&shared->mutex);
            shared->turn++;
            link_hold(link, ANYWHERE);
            pthread_mutex_unlock(&shared->mutex);
        } else if (told("atomic")) {
            link_hold(link, ANYWHERE);
            shared->turn++;
        }
    }
}

void program(void)
{
    shared = map_pages(sizeof *shared, PROT_READ | PROT_WRITE);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->mutex, &attributes);

    struct link *link = link_open();
    int forked = told("parent_writes") ? WORKERS - 1 : WORKERS;
    pid_t workers[WORKERS];
    for (int i = 0; i < forked; i++) {
        if (!(workers[i] = MUST(fork()))) {
            work(link, i);
            exit(0);
        }
    }
    shared->all_are_forked = true;
    if (forked < WORKERS)
        work(link, forked);
    MUST(close(link->near));
    for (int i = 0; i < forked; i++)
        await_success(workers[i]);
    link_receive_end(link);
}
