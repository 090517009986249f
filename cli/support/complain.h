/* What the command says on stderr, and how it ends. */
#ifndef WRITEFOLD_CLI_COMPLAIN_H
#define WRITEFOLD_CLI_COMPLAIN_H

#include <stddef.h>

enum {
    EXIT_USAGE = 2,
    /* As a shell has them. */
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

/* One line that starts with "writefold: ". Its arguments are made safe for a terminal. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Also points to the help of `command` (NULL for the general one). Returns EXIT_USAGE. */
int complain_of_usage(const char *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Flushes stdout. Returns `status`, or complains and returns EXIT_FAILURE if output was lost. */
int finish_output(int status);

/* These end the command when there is no memory. */
void *checked_allocation(void *memory) __attribute__((returns_nonnull));
void *resize_array(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

#endif
