#include "cli/service/assignments.h"

#include <string.h>

void assignments_add(struct assignments *all, struct assignment one)
{
    all->items = make_room(all->items, all->count, sizeof *all->items);
    all->items[all->count++] = one;
}

const struct assignment *assignments_last(struct assignments all, const char *name)
{
    for (size_t i = all.count; i-- > 0;) {
        if (strcmp(all.items[i].name, name) == 0)
            return &all.items[i];
    }
    return NULL;
}

struct assignments assignments_in_force(struct assignments all, const char *name)
{
    struct assignments kept = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (strcmp(all.items[i].name, name) != 0)
            continue;
        if (*all.items[i].value)
            assignments_add(&kept, all.items[i]);
        else
            kept.count = 0;
    }
    return kept;
}
