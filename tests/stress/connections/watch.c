#include "watch.h"

#include "../support/basics.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Adds up the numbers after `label` in the files under /proc/PID that match `files`. */
static uint64_t sum_of_field(pid_t pid, const char *files, const char *label)
{
    char pattern[64], line[256];
    snprintf(pattern, sizeof pattern, "/proc/%d/%s", pid, files);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        fail("there is no %s", pattern);
    uint64_t sum = 0;
    size_t matches = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        if (!file) /* a thread that has just ended */
            continue;
        while (fgets(line, sizeof line, file)) {
            const char *field = strstr(line, label);
            matches += field != NULL;
            sum += field ? strtoull(field + strlen(label), NULL, 10) : 0;
        }
        fclose(file);
    }
    globfree(&found);
    if (!matches)
        fail("%s has no \"%s\"", pattern, label);
    return sum;
}

uint64_t watch_anonymous_bytes(pid_t pid)
{
    return 1024 * sum_of_field(pid, "smaps_rollup", "Anonymous:");
}

uint64_t watch_threads(pid_t pid)
{
    return sum_of_field(pid, "status", "Threads:");
}

bool watch_is_asleep(pid_t pid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file || fscanf(file, "%*d (%*[^)]) %c", &state) != 1)
        fail("cannot read %s", path);
    fclose(file);
    return state == 'S';
}

uint64_t watch_switches(pid_t pid)
{
    return sum_of_field(pid, "task/*/status", "voluntary_ctxt_switches:");
}
