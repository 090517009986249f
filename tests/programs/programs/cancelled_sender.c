/* A thread with asynchronous cancellation is cancelled as it writes. Its socket must stay usable.
 */
#include "../support/program.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/socket.h>

#define SESSIONS 40

static sem_t is_holding;

static void *send_for_ever(void *argument)
{
    struct link *link = argument;
    link_hold(link, IN_QUEUE);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    sem_post(&is_holding);
    /* These may be cut anywhere, so the link does not count them. */
    for (char filler[64] = {0};;)
        MUST(write(link->near, filler, sizeof filler));
    return NULL;
}

/* After the records, the stream has only filler, and then `last` if that is not 0. */
static void receive_rest(struct link *link, char last)
{
    static char bytes[1 << 16];
    char latest = 0;
    uint64_t at = link->received;
    for (int count; (count = MUST(read(link->far, bytes, sizeof bytes)));) {
        for (int i = 0; i < count; i++, at++) {
            if (at < link->written) {
                CHECK_THAT(bytes[i], ==, link->expected[at % sizeof link->expected]);
            } else {
                CHECK_THAT(latest, ==, 0);
                latest = bytes[i];
            }
        }
    }
    CHECK_THAT(at, >=, link->written);
    CHECK_THAT(latest, ==, last);
}

static void *end_stream(void *argument)
{
    struct link *link = argument;
    if (told("write"))
        CHECK_THAT(write(link->near, "!", 1), ==, 1);
    if (told("shutdown"))
        MUST(shutdown(link->near, SHUT_WR));
    MUST(close(link->near));
    return NULL;
}

void program(void)
{
    sem_init(&is_holding, 0, 0);
    for (int session = 0; session < SESSIONS; session++) {
        struct link *link = link_open();
        pthread_t thread;
        void *result;
        CHECK_THAT(pthread_create(&thread, NULL, send_for_ever, link), ==, 0);
        MUST(sem_wait(&is_holding));
        usleep(50);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        CHECK(result == PTHREAD_CANCELED);
        /* The socket may be full, so one thread writes while another reads. */
        CHECK_THAT(pthread_create(&thread, NULL, end_stream, link), ==, 0);
        receive_rest(link, told("write") ? '!' : 0);
        pthread_join(thread, NULL);
    }
}
