/* The [Service] section of a unit, from its unit file and its drop-ins. */
#ifndef WRITEFOLD_CLI_SERVICE_UNIT_H
#define WRITEFOLD_CLI_SERVICE_UNIT_H

#include "cli/service/assignments.h"
#include "cli/service/unit_files.h"

struct unit {
    const char *name;
    struct list drop_ins;
    struct assignments settings;
};

struct unit unit_load(struct unit_file file);

/* These replace specifiers. A setting that is not there gives "" or no words. */
const char *unit_value(const struct unit *unit, const char *setting);
struct list unit_words(const struct unit *unit, const char *setting);
struct list unit_words_of(const struct unit *unit, const struct assignment *assignment);
bool unit_is_true(const struct unit *unit, const char *setting);

#endif
