/* Processes, as /proc shows them. */
#ifndef WRITEFOLD_CLI_PROCFS_H
#define WRITEFOLD_CLI_PROCFS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define PROCESS_NAME_MAX 64
#define UNIT_NAME_MAX 256

struct process {
    pid_t pid;
    pid_t parent;
    uint64_t started;            /* in clock ticks since boot; tells a reused PID apart */
    uint64_t cpu_ticks;          /* user and system time of all its threads */
    char name[PROCESS_NAME_MAX]; /* any bytes */
};

struct process_list {
    struct process *items;
    size_t count;
};

bool process_read(pid_t pid, struct process *process);
bool process_same(const struct process *one, const struct process *other);
/* Its folder in /proc, which a later owner of the PID cannot take over; -1 if it has ended. */
int process_open(const struct process *process);
/* A file in that folder, for reading; or NULL. */
FILE *process_open_file(const struct process *process, const char *name);
/* The last number on the line of /proc/PID/status that starts with `field`, or 0. */
long process_status_number(int folder, const char *field);
/* The systemd service in whose control group it runs, as any bytes. False if there is none. */
bool process_service(const struct process *process, char unit[UNIT_NAME_MAX]);

/* Both lists leave out this command itself. Free `items`. */
struct process_list process_list_all(void);
/* `root` and its descendants, parents first; empty if there is no such process. */
struct process_list process_list_tree(pid_t root);

#endif
