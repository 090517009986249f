#include "evidence.h"

#include "tests/support/loopback.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

const char *output_name(enum output output)
{
    static const char *const names[OUTPUT_COUNT] = {
        [OUTPUT_FILE] = "write to a file",
        [OUTPUT_PIPE] = "write to a pipe",
        [OUTPUT_PWRITE] = "pwrite",
        [OUTPUT_WRITEV] = "writev to a pipe",
        [OUTPUT_SYSCALL] = "syscall(SYS_write)",
        [OUTPUT_FFLUSH] = "fflush",
        [OUTPUT_LINE] = "fprintf to a line-buffered stream",
        [OUTPUT_DPRINTF] = "dprintf to a pipe",
        [OUTPUT_SOCKET] = "send to a socket pair",
        [OUTPUT_CREATE] = "open with O_CREAT",
        [OUTPUT_RENAME] = "rename",
        [OUTPUT_MKDIR] = "mkdir",
    };
    return names[output];
}

struct evidence evidence_open(struct board *board)
{
    int ends[2];
    MUST(board->output == OUTPUT_SOCKET ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends));
    MUST(fcntl(ends[0], F_SETFD, FD_CLOEXEC));
    set_nonblocking(ends[0], true);
    board->report_fd = ends[1];
    return (struct evidence){.fd = ends[0]};
}

/* Other text gives the number 0, as a hole in the file does. */
static void note_report(struct evidence *evidence, const char *text)
{
    char *rest;
    uint64_t index = strtoull(text, &rest, 10);
    uint64_t number = strtoull(rest, NULL, 10);
    CHECK_THAT(index, <, ACTORS_MAX);
    evidence->last_report[index] = larger(evidence->last_report[index], number);
}

static void read_reports(struct evidence *evidence, int fd)
{
    char line[REPORT_SIZE + 1] = "";
    while (read(fd, line, REPORT_SIZE) == REPORT_SIZE)
        note_report(evidence, line);
}

void evidence_receive(struct evidence *evidence, uint64_t nanoseconds)
{
    struct pollfd wanted = {.fd = evidence->fd, .events = POLLIN};
    if (MUST(ppoll(&wanted, 1, &(struct timespec){.tv_nsec = (long)nanoseconds}, NULL)))
        read_reports(evidence, evidence->fd);
}

void evidence_collect(struct evidence *evidence, const struct board *board)
{
    read_reports(evidence, evidence->fd);
    DIR *folder = opendir(board->report_folder);
    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        note_report(evidence, entry->d_name);
    int file = MUST(openat(dirfd(folder), REPORT_FILE, O_RDONLY | O_CLOEXEC));
    read_reports(evidence, file);
    MUST(close(file));
    MUST(closedir(folder));
}
