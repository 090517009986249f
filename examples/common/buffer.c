#include "common/buffer.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count, size));
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->data || buffer->capacity - buffer->length < size) {
        buffer->capacity = 2 * buffer->length + size + 1;
        buffer->data = checked(realloc(buffer->data, buffer->capacity));
    }
    return buffer->data + buffer->length;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->length += size;
}

void buffer_append_number(struct buffer *buffer, uint64_t value, size_t size)
{
    uint8_t *bytes = buffer_reserve(buffer, size);
    for (size_t i = size; i-- > 0; value >>= 8)
        bytes[i] = (uint8_t)value;
    buffer->length += size;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->length -= size;
    if (buffer->length > 0)
        memmove(buffer->data, buffer->data + size, buffer->length);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

uint64_t read_number(const uint8_t *data, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | data[i];
    return value;
}
