/* The programs on the send path. This file is compiled twice: reads.h says why. */
#include "ebpf/bpf/calls.h"
#include "ebpf/bpf/packets.h"

SEC("tp_btf/sys_enter")
int VARIANT(on_entry)(uint64_t *arguments)
{
    enter_syscall((struct pt_regs___kernel *)arguments[0], (long)arguments[1]);
    return 0;
}

SEC("tp_btf/sys_exit")
int VARIANT(on_syscall)(uint64_t *arguments)
{
    count_syscall((struct pt_regs___kernel *)arguments[0], (long)arguments[1]);
    return 0;
}

SEC("tp_btf/net_dev_queue")
int VARIANT(on_packet)(uint64_t *arguments)
{
    count_packet((struct sk_buff *)arguments[0]);
    return 0;
}
