/* A design of the queue of one socket: many producers, and one consumer at a time. */
#ifndef MICRO_DESIGN_H
#define MICRO_DESIGN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

struct design {
    const char *name;
    void (*start)(void);
    /* The writes now held, this one included; 0 if there is no room before a flush. */
    uint32_t (*append)(const struct iovec *parts, size_t count, uint32_t size);
    /* Sends what is held. In the background, every design lets producers go on appending. */
    void (*flush)(bool in_background);
};

extern const struct design plain_lock_design, rwlock_design, lock_free_design;

/* What a design gets from the harness. */
#define BATCH_BYTES 65536
extern uint32_t batch_writes;
/* Called by one thread at a time. */
void send_batch(const char *bytes, size_t size);
/* Nonzero sizes only; counts how often a queue grew and shrank. One thread at a time. */
void note_capacity(uint32_t capacity);

#endif
