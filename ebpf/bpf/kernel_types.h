/*
 * The few kernel fields that the programs read. libbpf finds each by its name in the running
 * kernel's BTF, so their order and their neighbours here do not matter.
 */
#ifndef WRITEFOLD_BPF_KERNEL_TYPES_H
#define WRITEFOLD_BPF_KERNEL_TYPES_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* The suffix keeps it apart from the user's pt_regs; libbpf ignores it. */
struct pt_regs___kernel {
#if defined(__TARGET_ARCH_x86)
    unsigned long di, si, dx, orig_ax, ip;
#elif defined(__TARGET_ARCH_arm64)
    uint64_t regs[31], pc, pstate, orig_x0;
    int32_t syscallno;
#else
#error "writefold-trace supports x86-64 and aarch64"
#endif
};

struct thread_info {
    uint32_t status;
};

struct upid {
    int nr;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_code, end_code;
};

struct sched_entity {
    uint64_t sum_exec_runtime;
};

struct inode {
    unsigned short i_mode;
};

struct file {
    struct inode *f_inode;
    void *private_data;
};

/* Stands for any one pointer, such as an entry of the descriptor table. */
struct hlist_head {
    struct hlist_node *first;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct task_struct {
    struct thread_info thread_info;
    struct sched_entity se;
    struct mm_struct *mm;
    struct files_struct *files;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    int pid, tgid, exit_state;
    uint64_t utime, stime;
    unsigned long nvcsw;
    char comm[16];
};

struct sock_common {
    uint32_t skc_portpair;
    uint16_t skc_dport, skc_num, skc_family;
};

struct sock {
    struct sock_common __sk_common;
    uint16_t sk_type, sk_protocol;
    uint32_t sk_max_ack_backlog;
};

struct socket {
    struct sock *sk;
};

struct tcp_sock {
    uint64_t bytes_sent, tcp_clock_cache;
    uint32_t data_segs_out, copied_seq;
    uint8_t nonagle : 4;
};

struct sk_buff {
    struct sock *sk;
    unsigned len, end, truesize;
    int skb_iif;
    uint16_t transport_header;
    unsigned char *head, *data;
};

struct skb_shared_info {
    unsigned short gso_size;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* From the saved registers, which are the same during a system call and when it returns. */
#if defined(__TARGET_ARCH_x86)
#define TS_COMPAT 0x2
#define SYSCALL_NUMBER(saved) ((long)(saved)->orig_ax)
#define SYSCALL_ARGUMENT_1(saved) ((saved)->di)
#define SYSCALL_ARGUMENT_2(saved) ((saved)->si)
#define SYSCALL_ARGUMENT_3(saved) ((saved)->dx)
#define SYSCALL_ADDRESS(saved) ((saved)->ip)
#define SYSCALL_IS_32_BIT(task, saved) ((task)->thread_info.status & TS_COMPAT)
#else
#define PSTATE_32_BIT 0x10
#define SYSCALL_NUMBER(saved) ((long)(saved)->syscallno)
#define SYSCALL_ARGUMENT_1(saved) ((saved)->orig_x0)
#define SYSCALL_ARGUMENT_2(saved) ((saved)->regs[1])
#define SYSCALL_ARGUMENT_3(saved) ((saved)->regs[2])
#define SYSCALL_ADDRESS(saved) ((saved)->pc)
#define SYSCALL_IS_32_BIT(task, saved) ((saved)->pstate & PSTATE_32_BIT)
#endif

#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_SOCKET 0140000
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define TYPE_STREAM 1
#define PROTOCOL_TCP 6
#define TCP_NAGLE_OFF 1
#define PURE_ACK_TRUESIZE 2
#define TCP_DATA_OFFSET_BYTE 12
#define SENDMMSG_MOST 1024
#define MMSGHDR_SIZE 64
#define MMSGHDR_LENGTH_OFFSET 56

#endif
