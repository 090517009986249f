/* Threads that write get a signal whose one-shot handler is always back in place before the next.
 */
#include "../support/program.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define SENDERS 4
/* It takes a race between two of the threads, so the signals come for this many seconds. */
#define DURATION 0.7

static sem_t is_ready;
static atomic_bool is_over;

static void on_signal(int number);

static void install(void)
{
    if (told("sysv_signal"))
        CHECK(sysv_signal(SIGUSR1, on_signal) != SIG_ERR);
    else
        handle(SIGUSR1, on_signal, (int)SA_RESETHAND | SA_RESTART);
}

static void on_signal(int number)
{
    (void)number;
    if (told("by_itself"))
        install();
    sem_post(&is_ready);
}

static void *send_records(void *link)
{
    link_hold(link, IN_QUEUE);
    sem_post(&is_ready);
    while (!is_over)
        link_write(link, 64);
    link_hold(link, IN_QUEUE);
    link_receive_all(link);
    return NULL;
}

void program(void)
{
    pthread_t senders[SENDERS];
    sem_init(&is_ready, 0, 0);
    install();
    for (int i = 0; i < SENDERS; i++) {
        CHECK_THAT(pthread_create(&senders[i], NULL, send_records, link_open()), ==, 0);
        MUST(sem_wait(&is_ready));
    }
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (double end = seconds_now() + DURATION; seconds_now() < end;) {
        MUST(kill(getpid(), SIGUSR1));
        MUST(sem_wait(&is_ready));
        if (told("by_main"))
            install();
    }
    is_over = true;
    for (int i = 0; i < SENDERS; i++)
        pthread_join(senders[i], NULL);
}
