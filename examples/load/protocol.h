/* How to join a fan-out server, and how a message looks on its way there and back. */
#ifndef LOAD_PROTOCOL_H
#define LOAD_PROTOCOL_H

#include "common/buffer.h"

#include <stdbool.h>

struct protocol {
    const char *name;
    /* Runs the handshake on a blocking socket; ends the program if it fails. */
    void (*join)(int fd, bool as_publisher);
    void (*append_published)(struct buffer *out, const uint8_t *payload, size_t size);
    /* The exact bytes that a viewer must receive. If they end with the payload, a wrong
     * message can be told from a corrupt one. */
    void (*append_delivered)(struct buffer *out, const uint8_t *payload, size_t size);
};

/* NULL if none has that name. */
const struct protocol *protocol_find(const char *name);

#endif
