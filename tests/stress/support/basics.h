/* What the stress tests and the micro-benchmarks all need: memory, threads, chance and options. */
#ifndef STRESS_BASICS_H
#define STRESS_BASICS_H

#include "common/numbers.h"
#include "sys/clock.h"
#include "tests/support/check.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

void *allocate_zeroed(size_t count, size_t size);
pthread_t start_thread(void *(*run)(void *), void *argument);

/* The finaliser of SplitMix64. */
static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* The same sequence for a seed on every libc. */
struct dice {
    uint64_t state;
};

uint64_t roll_below(struct dice *dice, uint64_t bound);
uint64_t roll_between(struct dice *dice, uint64_t least, uint64_t most);
bool one_in(struct dice *dice, uint64_t odds);

/* Random bytes, none zero, that repeat after `period`; any `reach` of them are contiguous. */
void pattern_fill(unsigned char *bytes, size_t period, size_t reach);

/* `--name VALUE`, into `number` or else into `text`. */
struct flag {
    const char *name;
    uint64_t *number;
    const char **text;
};

void parse_flags(int argc, char **argv, const struct flag *flags, size_t count);

#endif
