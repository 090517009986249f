/*
 * The numbered messages of a session. A payload is its number and then bytes that follow from
 * it, so every byte that a viewer must receive is known, and checking is one memcmp a delivery.
 */
#ifndef LOAD_MESSAGES_H
#define LOAD_MESSAGES_H

#include "load/protocol.h"

#define MESSAGE_NUMBER_SIZE 8

struct messages {
    const struct protocol *protocol;
    size_t payload_size;
    size_t delivered_size; /* on the wire; the same for all */
    struct buffer payload;
    struct cached_delivery *cache;
    size_t cache_mask;
};

void messages_init(struct messages *messages, const struct protocol *protocol, size_t payload_size);
void messages_append_published(struct messages *messages, uint64_t number, struct buffer *out);
/* Ends the program, saying what came instead, unless `data` is the delivery of message `due`. */
void messages_check(struct messages *messages, size_t viewer, uint64_t due, const uint8_t *data);

#endif
