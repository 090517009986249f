#include "ebpf/loader/mappings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A line reads "start-end r-xp offset device inode path". */
static bool parse(char *line, struct mapping *mapping)
{
    char *rest;
    line[strcspn(line, "\n")] = '\0';
    mapping->path = strchr(line, '/');
    if (!mapping->path)
        return false;
    mapping->name = strrchr(line, '/') + 1;
    mapping->start = strtoull(line, &rest, 16);
    mapping->end = strtoull(rest + 1, &rest, 16);
    mapping->is_code = strncmp(rest + 3, "xp", 2) == 0;
    mapping->offset = strtoull(rest + 5, NULL, 16);
    return true;
}

bool mappings_walk(pid_t pid, mapping_visitor *visit, void *context)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    bool has_any = false, goes_on = true;
    char *line = NULL;
    size_t capacity = 0;
    for (struct mapping mapping = {.pid = pid}; goes_on && getline(&line, &capacity, maps) > 0;
         has_any = true)
        goes_on = !parse(line, &mapping) || visit(&mapping, context);
    free(line);
    fclose(maps);
    return has_any;
}

void mapping_locate(const struct mapping *mapping, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
             mapping->start, mapping->end);
    if (access(path, R_OK) != 0)
        snprintf(path, PATH_MAX, "/proc/%d/root%s", mapping->pid, mapping->path);
}
