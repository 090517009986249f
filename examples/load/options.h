#ifndef LOAD_OPTIONS_H
#define LOAD_OPTIONS_H

#include "common/net.h"
#include "load/protocol.h"

#include <sys/types.h>

struct options {
    const struct protocol *protocol;
    const char *host;
    unsigned port;
    union net_peer address;
    double rate; /* ticks a second; 0 saturates */
    double seconds;
    double warmup;
    double timeout;
    unsigned viewers;
    unsigned size;
    unsigned burst;
    unsigned backlog;
    pid_t server;
    bool json;
    bool runs_from_input;
};

void options_parse(struct options *options, int argc, char **argv);
/* Takes `seconds` and `rate` from a line of standard input. False at its end. */
bool options_read_run(struct options *options);

#endif
