#include "common/websocket.h"

#define FINAL_BIT 0x80
#define OPCODE_BITS 0x0f
#define MASK_BIT 0x80
#define MASK_SIZE 4
#define SIZE_IN_2_BYTES 126
#define SIZE_IN_8_BYTES 127

bool websocket_parse_header(const uint8_t *data, size_t size, struct websocket_header *header)
{
    if (size < 2)
        return false;
    unsigned short_size = data[1] & ~MASK_BIT;
    size_t size_bytes = short_size == SIZE_IN_8_BYTES ? 8 : short_size == SIZE_IN_2_BYTES ? 2 : 0;
    header->final = data[0] & FINAL_BIT;
    header->opcode = data[0] & OPCODE_BITS;
    header->masked = data[1] & MASK_BIT;
    header->size = 2 + size_bytes + (header->masked ? MASK_SIZE : 0);
    if (size < header->size)
        return false;
    header->payload_size = size_bytes ? read_number(data + 2, size_bytes) : short_size;
    return true;
}

void websocket_toggle_mask(uint8_t *payload, size_t size)
{
    const uint8_t *mask = payload - MASK_SIZE;
    for (size_t i = 0; i < size; i++)
        payload[i] ^= mask[i % MASK_SIZE];
}

static void append_header(struct buffer *out, enum websocket_opcode opcode, size_t size,
                          unsigned mask_bit)
{
    buffer_append_number(out, FINAL_BIT | opcode, 1);
    if (size < SIZE_IN_2_BYTES) {
        buffer_append_number(out, mask_bit | size, 1);
    } else if (size <= UINT16_MAX) {
        buffer_append_number(out, mask_bit | SIZE_IN_2_BYTES, 1);
        buffer_append_number(out, size, 2);
    } else {
        buffer_append_number(out, mask_bit | SIZE_IN_8_BYTES, 1);
        buffer_append_number(out, size, 8);
    }
}

void websocket_append_from_server(struct buffer *out, enum websocket_opcode opcode,
                                  const void *payload, size_t size)
{
    append_header(out, opcode, size, 0);
    buffer_append(out, payload, size);
}

void websocket_append_from_client(struct buffer *out, const uint8_t *payload, size_t size)
{
    append_header(out, WEBSOCKET_BINARY, size, MASK_BIT);
    /* Random masks protect proxies from scripts in browsers; a load client needs none. */
    buffer_append(out, "mask", MASK_SIZE);
    buffer_append(out, payload, size);
    websocket_toggle_mask(out->data + out->length - size, size);
}

static void append_notice(struct buffer *out, char tag, uint64_t value)
{
    append_header(out, WEBSOCKET_BINARY, sizeof tag + sizeof value, 0);
    buffer_append(out, &tag, sizeof tag);
    buffer_append_number(out, value, sizeof value);
}

void media_append(struct buffer *out, const uint8_t *frame, size_t size)
{
    append_notice(out, 'T', read_number(frame, MEDIA_STAMP_SIZE));
    append_notice(out, 'S', size);
    websocket_append_from_server(out, WEBSOCKET_BINARY, frame, size);
}
