/* WebSocket framing (RFC 6455), and the three messages in which the relay sends a media frame. */
#ifndef EXAMPLES_WEBSOCKET_H
#define EXAMPLES_WEBSOCKET_H

#include "common/buffer.h"

#include <stdbool.h>

#define PUBLISHER_PATH "/publish"

enum websocket_opcode {
    WEBSOCKET_TEXT = 1,
    WEBSOCKET_BINARY = 2,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING = 9,
    WEBSOCKET_PONG = 10,
};

struct websocket_header {
    size_t size; /* of the header itself, which ends with the mask if there is one */
    uint64_t payload_size;
    unsigned opcode;
    bool final;
    bool masked;
};

/* False while the header is incomplete. */
bool websocket_parse_header(const uint8_t *data, size_t size, struct websocket_header *header);
/* Masks or unmasks a payload, with the mask that stands just before it. */
void websocket_toggle_mask(uint8_t *payload, size_t size);

void websocket_append_from_server(struct buffer *out, enum websocket_opcode opcode,
                                  const void *payload, size_t size);
void websocket_append_from_client(struct buffer *out, const uint8_t *payload, size_t size);

/* A media frame begins with its time stamp. */
#define MEDIA_STAMP_SIZE 8
/* On the wire, each of the two messages that announce a frame: header, tag, eight bytes. */
#define MEDIA_NOTICE_SIZE 11

/* Appends a notice of the frame's stamp, a notice of its size, and the frame. */
void media_append(struct buffer *out, const uint8_t *frame, size_t size);

#endif
