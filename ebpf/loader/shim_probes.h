/*
 * Finds the shim in the traced processes, and attaches to its USDT probes if asked. That is done
 * process by process: attached to the library as a whole, they would slow all its other users.
 */
#ifndef WRITEFOLD_LOADER_SHIM_PROBES_H
#define WRITEFOLD_LOADER_SHIM_PROBES_H

#include "ebpf/loader/tracer.h"

/* Start with all but `wanted` zero. */
struct shim_probes {
    bool wanted;
    bool saw_shim;
    bool attached; /* to some process, at some time */
    bool complained;
    struct probed_process *processes;
    size_t count;
};

/* For a process that is yet to load a library: the one beside this program, or in LD_PRELOAD. */
void shim_probes_expect(struct shim_probes *probes, const struct tracer *tracer, pid_t pid);
void shim_probes_examine(struct shim_probes *probes, const struct tracer *tracer, pid_t pid);
/* Follows the tracer's last census. */
void shim_probes_update(struct shim_probes *probes, const struct tracer *tracer);
void shim_probes_free(struct shim_probes *probes);

#endif
