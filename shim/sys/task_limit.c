#include "sys/task_limit.h"

#include "common/numbers.h"
#include "sys/inspect.h"
#include "sys/kernel.h"

#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#define UNLIMITED UINT64_MAX

/* The tasks that must be free: so many, and so many eighths of the limit. */
struct reserve {
    uint64_t tasks;
    uint64_t eighths;
};

static const struct reserve for_one_process = {64, 4};
/* Each of its siblings may want a writer too, and more of them may come. */
static const struct reserve for_forked_child = {1024, 7};

static bool has_reserve(uint64_t limit, uint64_t used, struct reserve reserve)
{
    return limit == UNLIMITED ||
           excess(limit, used) >= larger(reserve.tasks, limit / 8 * reserve.eighths);
}

/* The folder of the process's own cgroup; empty if it has none. Returns the length of the root. */
static size_t find_cgroup(struct text *folder)
{
    static char groups[PATH_MAX];
    inspect_read_file("/proc/self/cgroup", groups, sizeof groups);
    const char *first_version = strstr(groups, ":pids:");
    const char *line = first_version ? first_version : strstr(groups, "0::");
    const char *path = line ? strchr(line, '/') : NULL;
    if (!path)
        return 0;
    text_add(folder, first_version ? "/sys/fs/cgroup/pids" : "/sys/fs/cgroup");
    size_t root_length = folder->length;
    for (; *path && *path != '\n'; path++)
        text_add_char(folder, *path);
    return root_length;
}

static uint64_t read_count(struct text folder, const char *file, uint64_t fallback)
{
    text_add(&folder, file);
    return inspect_read_count(folder.data, fallback);
}

bool task_limits_allow_writer(bool is_forked_child)
{
    static char buffer[PATH_MAX];
    struct reserve reserve = is_forked_child ? for_forked_child : for_one_process;
    struct text folder = text_in(buffer, sizeof buffer);
    size_t root_length = find_cgroup(&folder);
    uint64_t tasks_of_service = 0;
    while (root_length && folder.length >= root_length) {
        uint64_t used = read_count(folder, "/pids.current", 0);
        if (used && !has_reserve(read_count(folder, "/pids.max", UNLIMITED), used, reserve))
            return false;
        tasks_of_service = tasks_of_service ?: used;
        while (buffer[--folder.length] != '/')
            continue;
    }

    /* The kernel does not tell how many tasks the user has. Those of the cgroup come closest, and
     * else those of the host. */
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    struct sysinfo host = {0};
    KERNEL(SYS_prlimit64, 0, RLIMIT_NPROC, NULL, &limit);
    KERNEL(SYS_sysinfo, &host);
    return has_reserve(limit.rlim_cur, tasks_of_service ?: host.procs, reserve);
}
