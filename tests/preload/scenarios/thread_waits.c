/* A thread flushes before it waits for another, and the wait keeps its meaning. */
#include "../support/all.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <threads.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-redundant-declaration): musl lacks these */
WEAK int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t,
                                const struct timespec *);
WEAK int sem_clockwait(sem_t *, clockid_t, const struct timespec *);
WEAK int pthread_clockjoin_np(pthread_t, void **, clockid_t, const struct timespec *);
/* NOLINTEND(readability-redundant-declaration) */

enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129,
    FUTEX_WAIT_BITSET_PRIVATE = 137,
    MANY_LINKS = 40,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static pthread_barrier_t barrier;
static _Atomic int has_come;
static _Atomic int signals_handled;

static struct timespec far_off(void)
{
    return (struct timespec){.tv_sec = time(NULL) + 3600};
}

static void wake_all_when_all_has_come(struct link *link)
{
    expect_delivered(link);
    pthread_mutex_lock(&mutex);
    has_come = true;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    MUST(sem_post(&semaphore));
    MUST(RAW(futex, &has_come, FUTEX_WAKE_PRIVATE, 1));
}

static void wait_on_the_condition(void)
{
    struct timespec end = far_off();
    pthread_mutex_lock(&mutex);
    while (!has_come) {
        if (way("cond_timedwait"))
            CHECK_THAT(pthread_cond_timedwait(&condition, &mutex, &end), ==, 0);
        else if (way("cond_clockwait"))
            CHECK(!GLIBC(pthread_cond_clockwait)(&condition, &mutex, CLOCK_REALTIME, &end));
        else
            CHECK_THAT(pthread_cond_wait(&condition, &mutex), ==, 0);
    }
    pthread_mutex_unlock(&mutex);
}

/* Returns 0, or -1 with errno. */
static long wait_somehow(void)
{
    struct timespec end = far_off();
    if (way("sem_wait"))
        return sem_wait(&semaphore);
    if (way("sem_timedwait"))
        return sem_timedwait(&semaphore, &end);
    if (way("sem_clockwait"))
        return GLIBC(sem_clockwait)(&semaphore, CLOCK_REALTIME, &end);
    if (way("futex"))
        return syscall(SYS_futex, &has_come, FUTEX_WAIT_PRIVATE, false, NULL, NULL, 0);
    if (way("timed_futex"))
        return syscall(SYS_futex, &has_come, FUTEX_WAIT_BITSET_PRIVATE, false, &end, NULL, -1);
    (void)way("cond_wait");
    wait_on_the_condition();
    return 0;
}

/* The other thread wakes it only when all has come, so with no flush it would wait for ever. */
SCENARIO(a_thread_about_to_wait_for_another_flushes,
         .ways = "cond_wait cond_timedwait cond_clockwait sem_wait sem_timedwait sem_clockwait "
                 "futex timed_futex",
         .profiles = "patient cork")
{
    if (way("cond_clockwait"))
        skip_on(ON_TSAN, "ThreadSanitizer passes this call on to libc, past the shim");
    MUST(sem_init(&semaphore, 0, 0));
    struct link *link = link_holding(0);
    pthread_t waker = start_thread(wake_all_when_all_has_come, link);
    CHECK(wait_somehow() == 0 || errno == EAGAIN);
    CHECK_THAT(FLUSHES(IDLE), ==, 1);
    join(waker);
    finish(link);
}

static void arrive_when_all_has_come(struct link *link)
{
    expect_delivered(link);
    pthread_barrier_wait(&barrier);
}

SCENARIO(a_thread_that_joins_or_yields_flushes,
         .ways = "join timedjoin clockjoin barrier sched_yield", .profiles = "patient")
{
    struct timespec end = far_off();
    CHECK_THAT(pthread_barrier_init(&barrier, NULL, way("barrier") ? 2 : 1), ==, 0);
    if (way("clockjoin"))
        skip_on(ON_MUSL | ON_TSAN, "musl lacks the function, and ThreadSanitizer does not know it");
    struct link *link = link_holding(0);
    pthread_t other = start_thread(arrive_when_all_has_come, link);
    if (way("join"))
        join(other);
    else if (way("timedjoin"))
        CHECK_THAT(pthread_timedjoin_np(other, NULL, &end), ==, 0);
    else if (way("clockjoin"))
        CHECK_THAT(GLIBC(pthread_clockjoin_np)(other, NULL, CLOCK_REALTIME, &end), ==, 0);
    else if (way("barrier"))
        pthread_barrier_wait(&barrier);
    else if (way("sched_yield"))
        MUST(sched_yield());
    CHECK_THAT(FLUSHES(IDLE), ==, 1);
    if (way("barrier") || way("sched_yield"))
        join(other);
    finish(link);
}

static mtx_t c11_mutex;
static cnd_t c11_condition;

static int signal_when_all_has_come(void *link)
{
    expect_delivered(link);
    CHECK_THAT(mtx_lock(&c11_mutex), ==, thrd_success);
    has_come = true;
    CHECK(cnd_signal(&c11_condition) == thrd_success && mtx_unlock(&c11_mutex) == thrd_success);
    return 0;
}

SCENARIO(the_waits_of_c11_flush, .ways = "cnd_wait cnd_timedwait thrd_yield thrd_join",
         .profiles = "patient")
{
    skip_on(ON_ASAN | ON_TSAN, "the sanitizers do not know the threads of C11");
    struct timespec end = far_off();
    CHECK(mtx_init(&c11_mutex, mtx_plain) == thrd_success &&
          cnd_init(&c11_condition) == thrd_success);
    struct link *link = link_holding(0);
    thrd_t other;
    CHECK_THAT(thrd_create(&other, signal_when_all_has_come, link), ==, thrd_success);
    CHECK_THAT(mtx_lock(&c11_mutex), ==, thrd_success);
    while (!has_come && way("cnd_wait"))
        CHECK_THAT(cnd_wait(&c11_condition, &c11_mutex), ==, thrd_success);
    while (!has_come && way("cnd_timedwait"))
        CHECK_THAT(cnd_timedwait(&c11_condition, &c11_mutex, &end), ==, thrd_success);
    CHECK_THAT(mtx_unlock(&c11_mutex), ==, thrd_success);
    if (way("thrd_yield"))
        thrd_yield();
    CHECK_THAT(FLUSHES(IDLE), ==, !way("thrd_join"));
    CHECK_THAT(thrd_join(other, NULL), ==, thrd_success);
    CHECK_THAT(FLUSHES(IDLE), ==, 1);
    finish(link);
}

#if defined(__GLIBC__) && defined(__x86_64__)
#define OLD(name)                                            \
    __asm__(".symver old_" #name ", " #name "@GLIBC_2.2.5"); \
    __typeof__(name) old_##name
OLD(pthread_cond_wait);
OLD(pthread_cond_timedwait);
OLD(pthread_cond_signal);

static void signal_the_old_way(struct link *link)
{
    expect_delivered(link);
    pthread_mutex_lock(&mutex);
    has_come = true;
    old_pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
}
#endif

/* The old condition has another layout: a wait of the new version would miss this signal. */
SCENARIO(the_old_version_of_a_condition_flushes_and_works, .ways = "wait timedwait",
         .profiles = "plain patient")
{
#if defined(__GLIBC__) && defined(__x86_64__)
    skip_on(ON_ASAN | ON_TSAN, "the sanitizers stand in for every version with one");
    struct timespec end = far_off();
    struct link *link = link_holding(0);
    pthread_mutex_lock(&mutex);
    pthread_t waker = start_thread(signal_the_old_way, link);
    while (!has_come)
        CHECK(either_way("wait", "timedwait")
                  ? !old_pthread_cond_wait(&condition, &mutex)
                  : !old_pthread_cond_timedwait(&condition, &mutex, &end));
    pthread_mutex_unlock(&mutex);
    join(waker);
    finish(link);
#else
    skip("the versions in this test are those of glibc on x86-64");
#endif
}

SCENARIO(a_semaphore_that_is_taken_at_once_ends_only_the_turn, .profiles = "patient")
{
    MUST(sem_init(&semaphore, 0, 1));
    struct link *pushed = link_holding(0);
    struct link *replied = link_open(0);
    take_request(replied);
    hold(replied);
    MUST(sem_wait(&semaphore));
    expect_delivered(replied);
    CHECK_THAT(undelivered(pushed), ==, pushed->written);
    finish(pushed);
}

SCENARIO(in_delay_mode_a_wait_for_a_thread_sends_only_replies, .profiles = "delay")
{
    struct link *pushed = link_holding(0);
    struct link *replied = link_open(0);
    take_request(replied);
    hold(replied);
    pthread_mutex_lock(&mutex);
    CHECK_THAT(pthread_cond_timedwait(&condition, &mutex, &(struct timespec){0}), ==, ETIMEDOUT);
    pthread_mutex_unlock(&mutex);
    expect_delivered(replied);
    CHECK_THAT(undelivered(pushed), ==, pushed->written);
    finish(pushed);
}

/* Other threads would wait for the mutex through all those sends. */
SCENARIO(many_batches_under_a_mutex_are_left_to_the_writer, .profiles = "patient")
{
    struct link *links[MANY_LINKS];
    for (int i = 0; i < MANY_LINKS; i++)
        links[i] = link_holding(0);
    pthread_mutex_lock(&mutex);
    CHECK_THAT(pthread_cond_timedwait(&condition, &mutex, &(struct timespec){0}), ==, ETIMEDOUT);
    pthread_mutex_unlock(&mutex);
    for (int i = 0; i < MANY_LINKS; i++)
        expect_delivered(links[i]);
    AWAIT(FLUSHES(WINDOW) == MANY_LINKS);
}

SCENARIO(a_blocking_connect_flushes_few_batches_but_not_many, .ways = "few many",
         .profiles = "patient")
{
    int count = either_way("few", "many") ? 2 : MANY_LINKS;
    struct link *links[MANY_LINKS];
    for (int i = 0; i < count; i++)
        links[i] = link_open(0);
    for (int i = 0; i < count; i++)
        hold(links[i]);
    link_open(LINK_CONNECTED);
    CHECK_THAT(FLUSHES(IDLE), ==, way("few") ? count : 0);
    for (int i = 0; i < count; i++)
        finish(links[i]);
}

static void hold_and_wait(struct link *link)
{
    hold(link);
    has_come = false;
    for (;;)
        wait_somehow();
}

SCENARIO(a_wait_that_flushes_stays_a_cancellation_point, .ways = "cond_wait sem_wait",
         .profiles = "patient")
{
    skip_on(ON_ASAN | ON_TSAN | ON_QEMU, "cancellation upsets the sanitizers and the emulator");
    MUST(sem_init(&semaphore, 0, 0));
    struct link *link = link_open(0);
    pthread_t waiter = start_thread(hold_and_wait, link);
    AWAIT(FLUSHES(IDLE) == 1);
    void *result = NULL;
    CHECK(pthread_cancel(waiter) == 0 && pthread_join(waiter, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
    hold(link);
    finish(link);
}

static void count_signal(int number)
{
    (void)number;
    signals_handled++;
}

/* The handler runs between the flush and the sleep, where the kernel would not know of it. */
SCENARIO(a_signal_during_the_flush_still_interrupts_a_wait_for_a_thread,
         .ways = "sem_wait sem_timedwait futex timed_futex", .profiles = "patient", .faults = true)
{
    skip_on(ON_TSAN, "ThreadSanitizer delays a signal until a call that it knows");
    MUST(sem_init(&semaphore, 0, 0));
    on_signal(SIGALRM, count_signal, 0);
    struct link *link = link_holding(0);
    inject("alarm=100,limit=1");
    CHECK_FAILS(wait_somehow(), EINTR);
    CHECK_THAT(signals_handled, ==, 1);
    finish(link);
}
