/* Publishes by a timetable, or keeps a backlog full, and remembers when each message was due. */
#ifndef LOAD_PUBLISHER_H
#define LOAD_PUBLISHER_H

#include "load/messages.h"
#include "load/options.h"

struct publisher {
    const struct options *options;
    struct messages *messages;
    struct buffer unsent;
    struct buffer due_times; /* a uint64_t for each message of this run */
    uint64_t first;          /* the number of this run's first message */
    uint64_t next;
    uint64_t start;
    uint64_t end;
    uint64_t alarm;
    int fd;
    int timer;
    bool finished;
};

/* Its events on `epoll` have a null owner, and call for nothing but publisher_step(). */
void publisher_init(struct publisher *publisher, const struct options *options,
                    struct messages *messages, int fd, int epoll);
void publisher_start(struct publisher *publisher, uint64_t now, double seconds);
/* Sends what is due. `delivered` is how many of this run's messages the average viewer has. */
void publisher_step(struct publisher *publisher, uint64_t now, uint64_t delivered);

static inline uint64_t publisher_due_time(const struct publisher *publisher, uint64_t number)
{
    return ((const uint64_t *)publisher->due_times.data)[number - publisher->first];
}

#endif
