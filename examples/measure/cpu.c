#include "measure/cpu.h"

#include "common/buffer.h"
#include "measure/clock.h"

#include <dirent.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
#define FIELD_STATE 3
#define FIELD_PARENT 4
#define FIELD_CHILDREN_USER 16
#define FIELD_CHILDREN_SYSTEM 17

struct process {
    uint64_t reaped_ticks;
    pid_t pid;
    pid_t parent;
};

static bool read_process(pid_t pid, struct process *process)
{
    char path[32], line[512];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);

    /* The name may hold anything, so the fields are counted from its last bracket. */
    char *cursor = strrchr(line, ')');
    if (!cursor || strlen(cursor) < strlen(") S"))
        return false;
    cursor += strlen(") S");
    long long fields[FIELD_CHILDREN_SYSTEM + 1];
    for (int field = FIELD_STATE + 1; field <= FIELD_CHILDREN_SYSTEM; field++)
        fields[field] = strtoll(cursor, &cursor, 10);
    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)fields[FIELD_PARENT],
        .reaped_ticks = (uint64_t)(fields[FIELD_CHILDREN_USER] + fields[FIELD_CHILDREN_SYSTEM]),
    };
    return true;
}

static void list_processes(struct buffer *list)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        err(EXIT_FAILURE, "/proc");
    for (struct dirent *entry; (entry = readdir(proc));) {
        struct process process;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && read_process(pid, &process))
            buffer_append(list, &process, sizeof process);
    }
    closedir(proc);
}

static uint64_t sum_tree(const struct process *root, const struct process *all, size_t count)
{
    uint64_t sum = root->reaped_ticks * NANOSECONDS_A_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    clockid_t clock;
    if (clock_getcpuclockid(root->pid, &clock) == 0)
        sum += clock_read(clock);
    for (size_t i = 0; i < count; i++)
        if (all[i].parent == root->pid)
            sum += sum_tree(&all[i], all, count);
    return sum;
}

uint64_t cpu_of_tree(pid_t root)
{
    struct process process;
    if (!read_process(root, &process))
        errx(EXIT_FAILURE, "there is no process %d", root);
    struct buffer list = {0};
    list_processes(&list);
    uint64_t sum = sum_tree(&process, (struct process *)list.data, list.length / sizeof process);
    buffer_free(&list);
    return sum;
}
