/* The files that a process has mapped, as /proc/PID/maps lists them. */
#ifndef WRITEFOLD_LOADER_MAPPINGS_H
#define WRITEFOLD_LOADER_MAPPINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
    pid_t pid;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    bool is_code;     /* private and executable, as the loader maps it */
    const char *path; /* as the process sees it; any bytes */
    const char *name; /* the last part of that */
};

/* Returns false to end the walk. */
typedef bool mapping_visitor(const struct mapping *mapping, void *context);

/* False if the process has ended, or may not be read. */
bool mappings_walk(pid_t pid, mapping_visitor *visit, void *context);
/* A path that leads to the very file, even in a container or after an upgrade has replaced it. */
void mapping_locate(const struct mapping *mapping, char path[PATH_MAX]);

#endif
