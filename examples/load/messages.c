#include "load/messages.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define CACHE_BYTES (4 * 1024 * 1024)
#define CACHE_ENTRIES_MAX 4096

/* All viewers get the same bytes at about the same time, so they are built once. */
struct cached_delivery {
    struct buffer bytes;
    uint64_t number;
};

static const uint8_t *payload_of(struct messages *messages, uint64_t number)
{
    struct buffer *payload = &messages->payload;
    payload->length = 0;
    buffer_append_number(payload, number, MESSAGE_NUMBER_SIZE);
    size_t filler_size = messages->payload_size - MESSAGE_NUMBER_SIZE;
    uint8_t *filler = buffer_reserve(payload, filler_size);
    uint64_t state = number;
    for (size_t i = 0; i < filler_size; i++) {
        state = (state + 1) * 0x9e3779b97f4a7c15;
        filler[i] = (uint8_t)(state >> 56);
    }
    return payload->data;
}

static const struct buffer *delivery_of(struct messages *messages, uint64_t number)
{
    struct cached_delivery *entry = &messages->cache[number & messages->cache_mask];
    if (entry->number != number || entry->bytes.length == 0) {
        entry->number = number;
        entry->bytes.length = 0;
        messages->protocol->append_delivered(&entry->bytes, payload_of(messages, number),
                                             messages->payload_size);
    }
    return &entry->bytes;
}

void messages_init(struct messages *messages, const struct protocol *protocol, size_t payload_size)
{
    size_t entries = CACHE_ENTRIES_MAX;
    while (entries > 1 && entries * payload_size > CACHE_BYTES)
        entries /= 2;
    *messages = (struct messages){
        .protocol = protocol,
        .payload_size = payload_size,
        .cache = allocate(entries, sizeof *messages->cache),
        .cache_mask = entries - 1,
    };
    messages->delivered_size = delivery_of(messages, 0)->length;
}

void messages_append_published(struct messages *messages, uint64_t number, struct buffer *out)
{
    messages->protocol->append_published(out, payload_of(messages, number), messages->payload_size);
}

static bool is_delivery_of(struct messages *messages, uint64_t number, const uint8_t *data)
{
    return memcmp(delivery_of(messages, number)->data, data, messages->delivered_size) == 0;
}

void messages_check(struct messages *messages, size_t viewer, uint64_t due, const uint8_t *data)
{
    if (is_delivery_of(messages, due, data))
        return;
    const uint8_t *payload = data + messages->delivered_size - messages->payload_size;
    uint64_t claimed = read_number(payload, MESSAGE_NUMBER_SIZE);
    if (!is_delivery_of(messages, claimed, data))
        errx(EXIT_FAILURE, "viewer %zu: message %" PRIu64 " is corrupt", viewer, due);
    errx(EXIT_FAILURE, "viewer %zu: message %" PRIu64 " came where %" PRIu64 " was due: %s", viewer,
         claimed, due, claimed < due ? "repeated" : "lost or reordered");
}
