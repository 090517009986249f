/*
 * The shim's USDT probes (shim/sys/probes.h). These programs can be preempted, so they add
 * atomically.
 */
#include "ebpf/bpf/maps.h"

#include <asm/ptrace.h>

/* Each attached process takes a few. */
#define BPF_USDT_MAX_SPEC_CNT 8192
/* For kernels before 5.15 only. */
#define BPF_USDT_MAX_IP_CNT 1
#include <bpf/usdt.bpf.h>

static __always_inline uint64_t argument(struct pt_regs *context, int index)
{
    long value = 0;
    bpf_usdt_arg(context, index, &value);
    return value;
}

static __always_inline struct trace_counts *counts_if_traced(void)
{
    return traced(bpf_get_current_task_btf()) ? this_cpu_counts() : NULL;
}

SEC("usdt")
int on_capture(struct pt_regs *context)
{
    struct trace_counts *all = counts_if_traced();
    if (!all)
        return 0;
    uint64_t bytes = argument(context, 1);
    ADD_ATOMICALLY(all->writes.bytes, bytes);
    ADD_ATOMICALLY(all->writes.buckets[bucket_of(bytes)], 1);
    return 0;
}

SEC("usdt")
int on_flush(struct pt_regs *context)
{
    uint64_t trigger = argument(context, 3);
    uint64_t held_ns = argument(context, 4);
    uint64_t bucket = hold_bucket_of(held_ns / 1000, bucket_of(held_ns / 1000));
    barrier_var(bucket); /* or the compiler drops the bound that the verifier needs */

    struct trace_counts *all = counts_if_traced();
    if (!all || trigger >= TRIGGER_COUNT || bucket >= HOLD_BUCKETS)
        return 0;
    ADD_ATOMICALLY(all->flushes[trigger], 1);
    ADD_ATOMICALLY(all->hold_buckets[bucket], 1);
    ADD_ATOMICALLY(all->hold_nanoseconds, held_ns);
    return 0;
}
