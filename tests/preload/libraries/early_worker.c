/*
 * Preloaded behind the shim, it loads a copy of itself before the shim has started. The copy's
 * constructor, which has the loader's lock, waits for a thread that calls hooks for the first time.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void *wait_a_moment(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&condition, &mutex, &(struct timespec){0});
    pthread_mutex_unlock(&mutex);
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    const char *copy = getenv("EARLY_COPY");
    pthread_t thread;
    if (copy) {
        unsetenv("EARLY_COPY");
        if (!dlopen(copy, RTLD_NOW))
            abort();
    } else if (pthread_create(&thread, NULL, wait_a_moment, NULL) || pthread_join(thread, NULL)) {
        abort();
    }
}
