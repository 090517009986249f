/* The subject's reports as another process finds them: in a pipe, a socket, a file or a folder. */
#ifndef DIFFERENTIAL_EVIDENCE_H
#define DIFFERENTIAL_EVIDENCE_H

#include "board.h"

struct evidence {
    int fd;                           /* the far end of the board's `report_fd` */
    uint64_t last_report[ACTORS_MAX]; /* the highest number found */
};

const char *output_name(enum output output);

/* Sets the board's `report_fd`, for the subject to inherit. */
struct evidence evidence_open(struct board *board);
/* Takes what the pipe or socket has, and waits up to `nanoseconds` if that is nothing. */
void evidence_receive(struct evidence *evidence, uint64_t nanoseconds);
/* Once the subject is dead, finds all that it has left. */
void evidence_collect(struct evidence *evidence, const struct board *board);

#endif
