/*
 * Threads make seeded changes to epoll sets through libc, and the same to twin sets by raw system
 * calls. Each result must agree, and so must the events at each wait. A thread mostly works on its
 * own set and undoes its changes, so that the shim defers them; now and then it meddles elsewhere.
 */
#include "../support/all.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    THREADS = 3,
    SOCKETS = 9,
    OPERATIONS = 6000,
};

/* Changes to different sockets of one set share its lock, so they really overlap. */
static struct pair {
    pthread_rwlock_t lock;
    int set;
    int twin;
} pairs[THREADS];

static struct connection {
    pthread_mutex_t lock;
    int fd;
} connections[SOCKETS];

static _Thread_local unsigned seed;
static atomic_uint threads_started;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) / 16 % limit;
}

static void open_pair(struct pair *pair)
{
    pair->set = MUST(epoll_create1(EPOLL_CLOEXEC));
    pair->twin = MUST(RAW(epoll_create1, EPOLL_CLOEXEC));
}

static void change_both(struct pair *pair, int operation, int fd, uint32_t events, unsigned tag)
{
    struct epoll_event event = {events, {.u64 = (unsigned)fd * 2 + tag}};
    long expected = RAW(epoll_ctl, pair->twin, operation, fd, &event);
    long result = below(8) ? epoll_ctl(pair->set, operation, fd, &event)
                           : syscall(SYS_epoll_ctl, pair->set, operation, fd, &event);
    CHECK_THAT(result ? -errno : 0, ==, expected);
}

static void change(struct pair *pair, struct connection *connection)
{
    static const uint32_t kinds[] = {EPOLLIN, EPOLLOUT,           EPOLLIN | EPOLLOUT,
                                     0,       EPOLLOUT | EPOLLET, EPOLLOUT | EPOLLONESHOT};
    pthread_rwlock_rdlock(&pair->lock);
    pthread_mutex_lock(&connection->lock);
    for (unsigned changes = 1 + below(4); changes--;) {
        unsigned choice = below(20);
        int operation = choice == 0 ? EPOLL_CTL_DEL : choice < 6 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
        change_both(pair, operation, connection->fd, kinds[below(below(8) ? 3 : 6)], !below(30));
    }
    pthread_mutex_unlock(&connection->lock);
    pthread_rwlock_unlock(&pair->lock);
}

static uint64_t digest(const struct epoll_event *events, long count)
{
    uint64_t sum = (uint64_t)MUST(count);
    while (count--)
        sum += (events[count].data.u64 * 1009 + 1) * (events[count].events * 7919 + 1);
    return sum;
}

static void compare(struct pair *pair)
{
    struct epoll_event events[256];
    pthread_rwlock_wrlock(&pair->lock);
    uint64_t seen = digest(events, epoll_wait(pair->set, events, 256, 0));
    CHECK_THAT(seen, ==, digest(events, RAW(epoll_pwait, pair->twin, events, 256, 0, NULL)));
    pthread_rwlock_unlock(&pair->lock);
}

static void renew(struct pair *pair)
{
    pthread_rwlock_wrlock(&pair->lock);
    int copy = below(2) ? MUST(dup(pair->set)) : -1;
    MUST(close(pair->set));
    pair->set = copy;
    if (copy < 0) {
        MUST(RAW(close, pair->twin));
        open_pair(pair);
    }
    pthread_rwlock_unlock(&pair->lock);
}

/* The socket lives on, so the sets go on watching it under the old number. */
static void renumber(struct connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    int copy = MUST(dup(connection->fd));
    MUST(close(connection->fd));
    connection->fd = copy;
    pthread_mutex_unlock(&connection->lock);
}

static void operate(struct link *unused)
{
    (void)unused;
    unsigned own = threads_started++;
    seed = 1 + own + THREADS * (unsigned)strtoul(getenv("SEED") ?: "0", NULL, 10);
    for (int i = 0; i < OPERATIONS; i++) {
        unsigned choice = below(1000);
        struct connection *mine = &connections[own + THREADS * below(SOCKETS / THREADS)];
        if (choice < 750)
            change(&pairs[own], mine);
        else if (choice < 800)
            change(&pairs[below(THREADS)], &connections[below(SOCKETS)]);
        else if (choice < 990)
            compare(&pairs[own]);
        else if (choice < 991)
            compare(&pairs[below(THREADS)]);
        else if (choice < 996)
            renew(&pairs[own]);
        else
            renumber(&connections[below(SOCKETS)]);
    }
}

SCENARIO(epoll_sets_agree_with_the_kernel, .profiles = "plain patient delay merge")
{
    for (int i = 0; i < SOCKETS; i++) {
        pthread_mutex_init(&connections[i].lock, NULL);
        struct link *link = link_open(0);
        connections[i].fd = link->fd;
        if (i % 2)
            peer_send(link);
    }
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        pthread_rwlock_init(&pairs[i].lock, NULL);
        open_pair(&pairs[i]);
    }
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(operate, NULL);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
    if (shim_is_loaded())
        CHECK_THAT(TOTAL(EPOLL_CALLS) - TOTAL(EPOLL_CALLS_MADE), >, OPERATIONS / 20);
}
