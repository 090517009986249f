#include "load/publisher.h"

#include "common/net.h"
#include "measure/clock.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

/* Past this, messages wait unencoded. They keep their due times, so the wait counts as latency. */
#define UNSENT_MAX (256 * 1024)

void publisher_init(struct publisher *publisher, const struct options *options,
                    struct messages *messages, int fd, int epoll)
{
    *publisher = (struct publisher){
        .options = options,
        .messages = messages,
        .fd = fd,
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
    };
    if (publisher->timer < 0)
        err(EXIT_FAILURE, "timerfd_create");
    net_watch(epoll, EPOLL_CTL_ADD, publisher->timer, EPOLLIN | EPOLLET, NULL);
    net_watch(epoll, EPOLL_CTL_ADD, fd, EPOLLOUT | EPOLLET, NULL);
}

void publisher_start(struct publisher *publisher, uint64_t now, double seconds)
{
    publisher->first = publisher->next;
    publisher->due_times.length = 0;
    publisher->start = now;
    publisher->end = now + nanoseconds_of(seconds);
    publisher->finished = false;
}

static void set_alarm(struct publisher *publisher, uint64_t time)
{
    if (time == publisher->alarm)
        return;
    publisher->alarm = time;
    struct itimerspec alarm = {.it_value = {.tv_sec = (time_t)(time / NANOSECONDS_A_SECOND),
                                            .tv_nsec = (long)(time % NANOSECONDS_A_SECOND)}};
    if (timerfd_settime(publisher->timer, TFD_TIMER_ABSTIME, &alarm, NULL) != 0)
        err(EXIT_FAILURE, "timerfd_settime");
}

/* When the next message is due; the end of the run if none is before it. */
static uint64_t next_due_time(const struct publisher *publisher, uint64_t now, uint64_t delivered)
{
    const struct options *options = publisher->options;
    uint64_t published = publisher->next - publisher->first;
    if (options->rate == 0)
        return now < publisher->end && published - delivered < options->backlog ? now
                                                                                : publisher->end;
    uint64_t tick = published / options->burst;
    double offset = (double)tick / options->rate;
    if (offset >= seconds_of(publisher->end - publisher->start))
        return publisher->end;
    return publisher->start + nanoseconds_of(offset);
}

static void encode_due(struct publisher *publisher, uint64_t now, uint64_t delivered)
{
    while (!publisher->finished && publisher->unsent.length < UNSENT_MAX) {
        uint64_t due = next_due_time(publisher, now, delivered);
        if (due > now) {
            set_alarm(publisher, due);
            return;
        }
        publisher->finished = due >= publisher->end;
        if (!publisher->finished) {
            buffer_append(&publisher->due_times, &due, sizeof due);
            messages_append_published(publisher->messages, publisher->next++, &publisher->unsent);
        }
    }
}

void publisher_step(struct publisher *publisher, uint64_t now, uint64_t delivered)
{
    struct buffer *unsent = &publisher->unsent;
    for (;;) {
        encode_due(publisher, now, delivered);
        if (unsent->length == 0)
            return;
        ssize_t sent =
            send(publisher->fd, unsent->data, unsent->length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            return;
        if (sent < 0)
            err(EXIT_FAILURE, "cannot publish");
        buffer_consume(unsent, (size_t)sent);
    }
}
