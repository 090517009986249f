/*
 * A library that does not fit a program's C library ends the program before main(). Only the
 * program's own loader knows which C library that is, so it is asked, in the way that ldd asks.
 * No code of the program runs.
 */
#ifndef WRITEFOLD_CLI_TRIAL_H
#define WRITEFOLD_CLI_TRIAL_H

#include "cli/target/program.h"

/*
 * NULL if `executable` loads with `library`, and otherwise why not; the caller frees it.
 * `arguments` follow the program's name. They matter only if the executable is a loader itself.
 */
char *trial_objection(const struct executable *executable, char **arguments, const char *library);

#endif
