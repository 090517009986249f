#include "text.h"

#include "link.h"

#include <stdint.h>
#include <string.h>

enum {
    PERIOD = 4099, /* a prime, so that no size of write or buffer is a multiple */
    COPIES = LONGEST / PERIOD + 2,
};

static char text[COPIES * PERIOD];

__attribute__((constructor)) static void compose(void)
{
    uint32_t state = 1;
    for (int i = 0; i < PERIOD; i++) {
        state = state * 1664525 + 1013904223;
        text[i] = (char)('a' + (state >> 16) % 26);
    }
    for (size_t copy = 1; copy < COPIES; copy++)
        memcpy(text + copy * PERIOD, text, PERIOD);
}

char *text_at(size_t offset)
{
    return text + offset % PERIOD;
}
