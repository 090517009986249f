/* `trace` and `compare` hand over to writefold-trace, so that the command needs no libbpf. */
#ifndef WRITEFOLD_CLI_HANDOVER_H
#define WRITEFOLD_CLI_HANDOVER_H

/* Becomes writefold-trace. If that cannot be, returns one line with the cause and the remedy. */
const char *become_tracer(char **argv);

#endif
