#include "twin_buffers.h"

#include <stdlib.h>

enum {
    SMALLEST_ORDER = 12, /* any record fits */
    LOW_BATCHES_TO_SHRINK = 4,
};

struct twins twins;
static swap_function *swap_buffers;

static struct cursor prepare(uint8_t side)
{
    if (twins.orders[side] != twins.wanted_order) {
        free(twins.data[side]);
        twins.data[side] = malloc(1U << twins.wanted_order);
        if (!twins.data[side])
            fail("out of memory");
        twins.orders[side] = twins.wanted_order;
    }
    return (struct cursor){.order = twins.wanted_order, .side = side};
}

void twins_start(swap_function *swap)
{
    swap_buffers = swap;
    twins.wanted_order = SMALLEST_ORDER;
    twins.cursor = prepare(0);
}

static void adapt_size(uint32_t used)
{
    uint32_t wanted = 1U << twins.wanted_order;
    twins.low_batches = used < wanted / 4 ? twins.low_batches + 1 : 0;
    if (used > wanted / 2 && wanted < BATCH_BYTES) {
        twins.wanted_order++;
    } else if (twins.low_batches >= LOW_BATCHES_TO_SHRINK && twins.wanted_order > SMALLEST_ORDER) {
        twins.wanted_order--;
        twins.low_batches = 0;
    }
}

void twins_flush(bool in_background)
{
    (void)in_background;
    lock_take(&twins.consumer);
    struct cursor present = twins.cursor;
    if (present.end) {
        struct cursor old = swap_buffers(prepare(!present.side));
        send_batch(twins.data[old.side], old.end);
        note_capacity(1U << old.order);
        adapt_size(old.end);
    }
    lock_release(&twins.consumer);
}
