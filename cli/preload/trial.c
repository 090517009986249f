#include "cli/preload/trial.h"

#include "cli/preload/environment.h"
#include "cli/support/complain.h"
#include "cli/support/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* An older one may load the library too, but the shim is not tested there. */
#define OLDEST_GLIBC "2.28"

static _Noreturn void become_loader(const struct executable *executable, char **arguments,
                                    const char *library)
{
    /* $ORIGIN is the folder of the file itself, not of a link to it. */
    char *program[] = {realpath(executable->path, NULL), NULL};
    char **rest = strcmp(executable->loader, executable->path) == 0 ? arguments : program;
    size_t count = 0;
    while (rest[count])
        count++;
    char **words = resize_array(NULL, count + 3, sizeof *words);
    words[0] = (char *)executable->loader;
    words[1] = "--list";
    memcpy(words + 2, rest, (count + 1) * sizeof *words);

    unsetenv("LD_DEBUG");
    unsetenv("LD_SHOW_AUXV");
    if (library)
        environment_add_shim(library);
    execv(words[0], words);
    dprintf(STDERR_FILENO, "%s: %s\n", words[0], strerror(errno));
    _exit(EXIT_FAILURE);
}

/* All that the loader says: a line for each library, which starts with a tab, and its complaints.
 */
static char *ask_loader(const struct executable *executable, char **arguments, const char *library)
{
    int ends[2];
    if (pipe(ends) != 0)
        return checked_allocation(strdup(strerror(errno)));
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        become_loader(executable, arguments, library);
    }
    const char *silence = child < 0 ? strerror(errno) : "";
    close(ends[1]);

    char *answer = NULL;
    FILE *output = checked_allocation(fdopen(ends[0], "r"));
    if (getdelim(&answer, &(size_t){0}, '\0', output) < 0) {
        free(answer);
        answer = checked_allocation(strdup(silence));
    }
    fclose(output);
    if (child > 0)
        waitpid(child, NULL, 0);
    return answer;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

/* The first complaint in `answer` that is not also in `usual`, or NULL. */
static char *new_complaint(const char *answer, const char *usual)
{
    for (const char *line = answer; *line; line = next_line(line)) {
        size_t length = strcspn(line, "\n");
        if (*line != '\t' && !memmem(usual, strlen(usual), line, length))
            return checked_allocation(strndup(line, length));
    }
    return NULL;
}

/* The path of the listed library with this file name, from "\tNAME => PATH (0x...)"; or NULL. */
static char *listed_path(const char *answer, const char *name)
{
    char ending[64];
    snprintf(ending, sizeof ending, "/%s (0x", name);
    const char *end = strstr(answer, ending);
    if (!end)
        return NULL;
    const char *start = end;
    while (start > answer && start[-1] != '\t' && strncmp(start - 1, "> ", 2) != 0)
        start--;
    start += *start == ' ';
    return checked_allocation(strndup(start, (size_t)(end - start) + 1 + strlen(name)));
}

/* glibc names each release that added a function, and this one did on every architecture. */
static bool is_recent_glibc(const char *path)
{
    static const char version[] = "GLIBC_" OLDEST_GLIBC;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return false;
    bool is_recent = memmem(bytes, size, version, sizeof version);
    munmap(bytes, size);
    return is_recent;
}

static char *judge(const char *answer, const char *usual, enum libc libc)
{
    char *shim = listed_path(answer, LIBRARY_NAME);
    char *glibc = listed_path(answer, "libc.so.6");
    char *objection = new_complaint(answer, shim ? usual : "");
    if (!objection && !shim)
        objection = checked_allocation(strdup("its loader does not list the library"));
    if (!objection && libc == LIBC_GLIBC && !(glibc && is_recent_glibc(glibc)))
        objection = checked_allocation(strdup("the shim needs glibc " OLDEST_GLIBC " or later"));
    free(glibc);
    free(shim);
    return objection;
}

char *trial_objection(const struct executable *executable, char **arguments, const char *library)
{
    char *answer = ask_loader(executable, arguments, library);
    char *objection = judge(answer, "", executable->libc);
    /* The loader may have a harmless complaint about the program itself. */
    if (objection) {
        char *usual = ask_loader(executable, arguments, NULL);
        free(objection);
        objection = judge(answer, usual, executable->libc);
        free(usual);
    }
    free(answer);
    return objection;
}
