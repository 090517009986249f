#include "companion.h"

#include "basics.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void *board_map(int fd)
{
    struct stat status;
    MUST(fstat(fd, &status));
    void *board = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED)
        fail("cannot map the shared board: %s", strerror(errno));
    return board;
}

void *board_create(size_t size, int *fd)
{
    *fd = MUST(memfd_create("board", 0));
    MUST(ftruncate(*fd, (off_t)size));
    return board_map(*fd);
}

void *board_join(int argc, char **argv, int *fd)
{
    uint64_t number;
    if (argc != 2 || !value_parse_count(span_of(argv[1]), &number))
        fail("this is half of a test, and is started by the other half");
    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
    if (fd)
        *fd = (int)number;
    return board_map((int)number);
}

static char **environment_with(char *preload_entry)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **entries = allocate_zeroed(count + 2, sizeof *entries);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            entries[kept++] = environ[i];
    }
    entries[kept] = preload_entry;
    return entries;
}

pid_t companion_start(const char *name, const char *preload, int board_fd)
{
    char own_path[PATH_MAX] = "";
    MUST(readlink("/proc/self/exe", own_path, sizeof own_path - 1));
    char *path, *number, *preload_entry = NULL;
    MUST(asprintf(&path, "%s/%s", *name == '/' ? "" : dirname(own_path), name));
    MUST(asprintf(&number, "%d", board_fd));
    if (preload)
        MUST(asprintf(&preload_entry, "LD_PRELOAD=%s", preload));

    char **environment = environment_with(preload_entry);
    pid_t pid;
    int error = posix_spawn(&pid, path, NULL, NULL, (char *[]){path, number, NULL}, environment);
    if (error)
        fail("cannot start %s: %s", path, strerror(error));
    free(environment);
    free(preload_entry);
    free(number);
    free(path);
    return pid;
}

void companion_check_status(const char *name, int status)
{
    if (WIFSIGNALED(status))
        fail("%s died of signal %d (%s)", name, WTERMSIG(status), strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        fail("%s ended with status %d", name, WEXITSTATUS(status));
}

void companion_finish(const char *name, pid_t pid)
{
    int status;
    MUST(waitpid(pid, &status, 0));
    companion_check_status(name, status);
}

void semaphore_create(sem_t *semaphore)
{
    MUST(sem_init(semaphore, 1, 0));
}

void semaphore_take(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0) {
        if (errno != EINTR)
            fail("sem_wait: %s", strerror(errno));
    }
}
