/* What the BPF programs and their loader both know, beyond the counts. */
#ifndef WRITEFOLD_BPF_SHARED_H
#define WRITEFOLD_BPF_SHARED_H

#include "ebpf/bpf/trace_counts.h"

/* A thread is traced exactly if it has one of these. */
struct traced_thread {
    struct cpu_time counted; /* what the counts hold already, or what came before the trace */
    uint32_t writes;
    uint32_t turns;       /* returns from epoll_wait, poll and select */
    uint32_t empty_polls; /* those of them that found nothing */
    uint32_t has_baseline;
};

/* The census writes one for each living traced thread. */
struct census_entry {
    int32_t process; /* in the tracer's pid namespace */
    uint32_t is_new;
};

#endif
