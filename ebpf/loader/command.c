#include "ebpf/loader/command.h"

#include "cli/support/complain.h"
#include "cli/support/interrupt.h"
#include "cli/support/monotonic.h"
#include "common/values.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (10 * SECOND)

static _Noreturn void run_when_told(int gate, char **argv, const sigset_t *mask)
{
    char go;
    if (read(gate, &go, 1) == 1) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(argv[0], argv);
        int error = errno;
        send(gate, &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(EXIT_FAILURE);
}

bool command_prepare(struct command *command, char **argv, const sigset_t *mask)
{
    *command = (struct command){0};
    int ends[2];
    /* If it were ignored, the kernel would keep no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ||
        (command->pid = fork()) < 0) {
        complain("cannot start a process: %s", strerror(errno));
        return false;
    }
    if (command->pid == 0) {
        close(ends[0]);
        run_when_told(ends[1], argv, mask);
    }
    close(ends[1]);
    command->gate = ends[0];
    return true;
}

int command_start(struct command *command, const char *name)
{
    int error = 0;
    if (send(command->gate, "", 1, MSG_NOSIGNAL) < 0 ||
        read(command->gate, &error, sizeof error) < 0)
        error = errno;
    close(command->gate);
    if (!error)
        return 0;
    complain("cannot run %s: %s", name, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

void command_poll(struct command *command)
{
    int status;
    if (command->has_ended || waitpid(command->pid, &status, WNOHANG) != command->pid)
        return;
    command->has_ended = true;
    command->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void command_stop(struct command *command, int signal)
{
    if (signal && !command->has_ended)
        kill(command->pid, signal);
    uint64_t deadline = monotonic_now() + PATIENCE;
    do
        command_poll(command);
    while (!command->has_ended && wait_for_signal(deadline).si_signo == SIGCHLD);
    if (!command->has_ended)
        complain("the command, process %d, was told to end and is still running", command->pid);
}
