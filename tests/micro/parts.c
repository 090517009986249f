#include "subject.h"

static const struct part {
    const char *name;
    void (*run)(void);
} parts[] = {
    {"produce", part_produce},
    {"hold", part_hold},
    {"pass", part_pass},
    {"scale", part_scale},
};

void run_part(void)
{
    const struct part *part = parts;
    while (strcmp(part->name, board->part) != 0) {
        if (++part == parts + COUNT_OF(parts))
            fail("there is no part \"%s\"", board->part);
    }
    part->run();
}
