/* Tells from a program's file whether a preloaded library can see its writes. */
#ifndef WRITEFOLD_CLI_PROGRAM_H
#define WRITEFOLD_CLI_PROGRAM_H

enum obstacle {
    OBSTACLE_NONE, /* also for a file that cannot be read */
    OBSTACLE_GO,
    OBSTACLE_STATIC,
    OBSTACLE_SETUID,
    OBSTACLE_SETGID,
    OBSTACLE_CAPABILITIES,
    OBSTACLE_OTHER_MACHINE,
    OBSTACLE_OTHER_LIBC,
};

/* `path` may be /proc/PID/exe. A script is judged by its interpreter. */
enum obstacle program_obstacle(const char *path);
/* Goes on from the program's name: "is a Go program, which bypasses libc". */
const char *obstacle_text(enum obstacle obstacle);

#endif
