/* SHA-1, which the WebSocket handshake needs. It is here so that the relay needs only libc. */
#ifndef RELAY_SHA1_H
#define RELAY_SHA1_H

#include "common/buffer.h"

/* Replaces the content of `message` by its 20-byte digest. */
void sha1_in_place(struct buffer *message);

#endif
