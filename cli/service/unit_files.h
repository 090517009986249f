/* Finds the files of a unit as systemd does; see "Unit File Load Path" in systemd.unit(5). */
#ifndef WRITEFOLD_CLI_SERVICE_UNIT_FILES_H
#define WRITEFOLD_CLI_SERVICE_UNIT_FILES_H

#include "cli/service/string_list.h"

struct unit_file {
    const char *name; /* the unit's own, if it was asked for by an alias */
    const char *path; /* NULL if there is none */
};

struct unit_file find_unit_file(const char *name);
bool unit_file_is_masked(const char *path);
/* In the order in which they apply. `name` is the unit's own. */
struct list find_drop_ins(const char *name);
/* The instances of a template that have a drop-in folder or a unit file of their own. */
struct list find_instances(const char *template);
/* system.conf and its drop-ins, in the order in which they apply. */
struct list find_manager_files(void);

#endif
