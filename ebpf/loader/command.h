/* The command of `writefold trace -- COMMAND`. It waits to start until the probes are in place. */
#ifndef WRITEFOLD_LOADER_COMMAND_H
#define WRITEFOLD_LOADER_COMMAND_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct command {
    pid_t pid;
    int gate; /* a byte lets the child go on; back comes the errno of a failed exec, or the end */
    int status;
    bool has_ended;
};

/* The command gets `mask` as its signal mask. Complains of a failure. */
bool command_prepare(struct command *command, char **argv, const sigset_t *mask);
/* Returns 0, or complains and returns the status that a shell would give. */
int command_start(struct command *command, const char *name);
/* Notes it in `has_ended` and `status`, as a shell would give that, if the command has ended. */
void command_poll(struct command *command);
/* Sends the signal, unless it is 0, and waits. One more Ctrl-C or SIGTERM ends the wait. */
void command_stop(struct command *command, int signal);

#endif
