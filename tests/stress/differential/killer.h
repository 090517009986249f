/*
 * Kills the subject with SIGKILL at a random moment. Each peer must then get every byte that was
 * written before the last report that can be found outside the subject.
 *
 * The kernel alone passes this. It sends what a dead process has left, unless the kill resets the
 * connection. On an ordinary link a peer sends only when it has every byte, so a reset loses none.
 * fragile.c has the links where it could.
 */
#ifndef DIFFERENTIAL_KILLER_H
#define DIFFERENTIAL_KILLER_H

#include "board.h"

struct killing {
    const struct board *model; /* with the first seed; each subject gets a copy */
    const char *program;
    const char *preload;
    uint64_t patience_seconds;
};

/* Prints the figures, or fails. The caller must have one thread. */
void kill_subjects(const struct killing *killing, uint64_t count);

#endif
