#ifndef GATE_H
#define GATE_H

#include <stdatomic.h>
#include <sys/socket.h>

#define GATED_SIZE 5000

/* The state of the library's variable `gate`. */
enum gate {
    GATE_OPEN,
    GATE_SHUT,
    GATE_HAS_WRITE,
};

#endif
