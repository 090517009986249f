#include "cli/preload/preload.h"

#include "cli/preload/environment.h"
#include "cli/preload/trial.h"
#include "cli/support/complain.h"
#include "cli/support/locate.h"

#include <errno.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_usable(const char *library)
{
    if (!library) {
        complain("cannot find " LIBRARY_NAME " beside this command or in " INSTALLED_PARTS
                 "; build or install writefold again");
        return false;
    }
    if (access(library, R_OK) != 0) {
        complain("cannot read %s: %s", library, strerror(errno));
        return false;
    }
    return environment_can_name(library);
}

static enum libc last_libc(const struct program *program)
{
    for (size_t i = program->count; i--;) {
        if (program->executables[i].libc != LIBC_NONE)
            return program->executables[i].libc;
    }
    return LIBC_NONE;
}

static char *locate_library(enum libc libc)
{
    char *library = libc == LIBC_MUSL ? locate_part(MUSL_LIBRARY) : NULL;
    return library ? library : locate_part(LIBRARY_NAME);
}

/* Why not every executable on the way can load `library`, or NULL. */
static char *find_objection(const struct program *program, char **arguments, const char *library)
{
    if (last_libc(program) == LIBC_NONE)
        return checked_allocation(strdup("its C library is not known"));
    char *objection = NULL;
    for (size_t i = 0; i < program->count && !objection; i++) {
        const struct executable *executable = &program->executables[i];
        if (executable->libc == LIBC_OTHER)
            objection = checked_allocation(strdup("its C library is neither glibc nor musl"));
        else if (executable->libc != LIBC_NONE)
            objection = trial_objection(executable, arguments, library);
    }
    return objection;
}

bool preload_choose(struct choice *choice, const struct program *program, char **arguments)
{
    /* A program that loads nothing, such as a static init, may still start a server that does. */
    struct program shell;
    if (last_libc(program) == LIBC_NONE) {
        program_read(&shell, _PATH_BSHELL);
        program = &shell;
    }
    *choice = (struct choice){.library = locate_library(last_libc(program))};
    if (!is_usable(choice->library)) {
        free(choice->library);
        return false;
    }
    choice->objection = find_objection(program, arguments, choice->library);
    return true;
}
