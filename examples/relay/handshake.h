/* The HTTP request that opens a WebSocket, and its answer. */
#ifndef RELAY_HANDSHAKE_H
#define RELAY_HANDSHAKE_H

#include "common/buffer.h"

enum handshake {
    HANDSHAKE_INCOMPLETE,
    HANDSHAKE_REFUSED,
    HANDSHAKE_VIEWER,
    HANDSHAKE_PUBLISHER,
};

/* Takes a complete request off `input` and appends the answer to `reply`. */
enum handshake handshake_answer(struct buffer *input, struct buffer *reply);

#endif
