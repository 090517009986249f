/* Chooses the library that suits a program. */
#ifndef WRITEFOLD_CLI_PRELOAD_H
#define WRITEFOLD_CLI_PRELOAD_H

#include "cli/target/program.h"

#include <stdbool.h>

/* The caller frees both. */
struct choice {
    char *library;   /* the one for the program's C library, if that is installed */
    char *objection; /* why it must not be preloaded into the program, or NULL */
};

/*
 * Runs the program's loader, so it is only for a program that is about to be trusted anyway.
 * `arguments` follow the program's name. False, after a complaint, if writefold is badly installed.
 */
bool preload_choose(struct choice *choice, const struct program *program, char **arguments);

#endif
