/* The NAME=VALUE lines of unit files and environment files, each with the file that it is in. */
#ifndef WRITEFOLD_CLI_SERVICE_ASSIGNMENTS_H
#define WRITEFOLD_CLI_SERVICE_ASSIGNMENTS_H

#include "cli/service/string_list.h"

struct assignment {
    const char *name;
    const char *value;
    const char *file;
    /* The unit file or drop-in that brought it in: `file`, or the one that names `file`. */
    const char *unit_file;
    /* It depends on the instance or on the machine; see expand_specifiers(). */
    bool varies;
};

/* In the order in which they apply. Zero is the empty list. */
struct assignments {
    struct assignment *items;
    size_t count;
};

void assignments_add(struct assignments *all, struct assignment one);
/* For a setting that takes one value. NULL if it is never assigned. */
const struct assignment *assignments_last(struct assignments all, const char *name);
/* For a setting that takes a list: those after the last empty one, which resets the list. */
struct assignments assignments_in_force(struct assignments all, const char *name);

#endif
