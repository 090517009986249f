/* A growable run of bytes. All zeros is an empty one. Ends the program when memory runs out. */
#ifndef EXAMPLES_BUFFER_H
#define EXAMPLES_BUFFER_H

#include <stddef.h>
#include <stdint.h>

struct buffer {
    uint8_t *data;
    size_t length;
    size_t capacity;
};

/* Zeroed memory for `count` items. */
void *allocate(size_t count, size_t size);

/* Makes room for `size` more bytes and returns where they go; `length` stays as it is. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
/* Appends the low `size` bytes of `value`, the most significant first. */
void buffer_append_number(struct buffer *buffer, uint64_t value, size_t size);
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

/* The reverse of buffer_append_number(). */
uint64_t read_number(const uint8_t *data, size_t size);

#endif
