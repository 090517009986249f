/* The names and constants are those of FIPS 180-4. */
#include "relay/sha1.h"

#define BLOCK_SIZE 64
#define ROUNDS 80
#define STATE_WORDS 5

static uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t round_term(size_t round, uint32_t b, uint32_t c, uint32_t d)
{
    switch (round / 20) {
    case 0:
        return ((b & c) ^ (~b & d)) + 0x5a827999;
    case 1:
        return (b ^ c ^ d) + 0x6ed9eba1;
    case 2:
        return ((b & c) ^ (b & d) ^ (c & d)) + 0x8f1bbcdc;
    default:
        return (b ^ c ^ d) + 0xca62c1d6;
    }
}

static void absorb(uint32_t state[STATE_WORDS], const uint8_t *block)
{
    uint32_t w[ROUNDS];
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (size_t t = 0; t < ROUNDS; t++) {
        w[t] = t < 16 ? (uint32_t)read_number(block + 4 * t, 4)
                      : rotate_left(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
        uint32_t next = rotate_left(a, 5) + round_term(t, b, c, d) + e + w[t];
        e = d;
        d = c;
        c = rotate_left(b, 30);
        b = a;
        a = next;
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
    state[4] += e;
}

void sha1_in_place(struct buffer *message)
{
    uint64_t bits = 8 * (uint64_t)message->length;
    buffer_append_number(message, 0x80, 1);
    while ((message->length + sizeof bits) % BLOCK_SIZE != 0)
        buffer_append_number(message, 0, 1);
    buffer_append_number(message, bits, sizeof bits);

    uint32_t state[STATE_WORDS] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    for (size_t offset = 0; offset < message->length; offset += BLOCK_SIZE)
        absorb(state, message->data + offset);

    message->length = 0;
    for (size_t i = 0; i < STATE_WORDS; i++)
        buffer_append_number(message, state[i], sizeof state[i]);
}
