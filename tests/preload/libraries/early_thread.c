/* Starts a thread that enters the shim before the shim has started, and later runs a task. */
#include "../../support/raw.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

void (*_Atomic early_task)(void);

static atomic_int have_entered;

static void *enter_and_wait(void *runs_task)
{
    signal(SIGUSR2, SIG_IGN);
    have_entered++;
    while (!runs_task || !early_task)
        raw_sleep_ms(10);
    early_task();
    return NULL;
}

/* The last one gets a shard above those of the main thread and the writer. */
__attribute__((constructor)) static void start_threads(void)
{
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, enter_and_wait, i == 3 ? &thread : NULL);
        while (have_entered == i)
            raw_sleep_ms(1);
    }
}
