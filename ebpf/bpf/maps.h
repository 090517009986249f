/* The maps that more than one file uses. They are weak, so that the linker keeps one of each. */
#ifndef WRITEFOLD_BPF_MAPS_H
#define WRITEFOLD_BPF_MAPS_H

#include "ebpf/bpf/kernel_types.h"
#include "ebpf/bpf/shared.h"

/*
 * A field that one tracepoint alone changes needs no atomic add: the kernel does not enter a
 * program twice on one CPU.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct trace_counts);
} counts __weak SEC(".maps");

/* The kernel frees an entry with its thread, and no pid is involved: namespaces do not matter. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct traced_thread);
} threads __weak SEC(".maps");

#define ADD_ATOMICALLY(counter, amount) ((void)__sync_fetch_and_add(&(counter), (amount)))

static __always_inline struct trace_counts *this_cpu_counts(void)
{
    uint32_t only = 0;
    return bpf_map_lookup_elem(&counts, &only);
}

static __always_inline struct traced_thread *traced(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, 0);
}

/* Free of branches, each of which would double the paths that the verifier must walk. */
static __always_inline uint64_t bucket_of(uint64_t value)
{
    uint64_t bucket = 0;
#pragma unroll
    for (int width = 16; width; width /= 2) {
        uint64_t negated = -(value >> width);
        barrier_var(negated); /* or the compiler makes a branch of it again */
        uint64_t shift = (negated >> 63) * width;
        value >>= shift;
        bucket += shift;
    }
    barrier_var(bucket);
    return bucket & (BUCKETS - 1);
}

#endif
