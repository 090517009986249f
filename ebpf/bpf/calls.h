/*
 * Send calls, seen as they return, when the size that the kernel took is known. This runs after
 * every system call on the machine, so it leaves as early as it can. It needs no probe on entry
 * or on reads, and no sock_send_length, which kernels before 6.3 lack.
 */
#ifndef WRITEFOLD_BPF_CALLS_H
#define WRITEFOLD_BPF_CALLS_H

#include "ebpf/bpf/sockets.h"

extern const volatile uint64_t largest_held_write;

static __always_inline bool ends_a_turn(long number)
{
    switch (number) {
#ifdef __NR_epoll_wait
    case __NR_epoll_wait:
    case __NR_poll:
    case __NR_select:
#endif
    case __NR_epoll_pwait:
    case __NR_epoll_pwait2:
    case __NR_ppoll:
    case __NR_pselect6:
        return true;
    default:
        return false;
    }
}

/* Global, so that the verifier walks its loop once and not once for each path that leads here. */
__noinline uint64_t VARIANT(bytes_of_messages)(uint64_t vector, uint64_t messages)
{
    uint64_t bytes = 0;
    for (uint64_t i = 0; i < SENDMMSG_MOST && i < messages; i++) {
        uint32_t length = 0;
        bpf_probe_read_user(&length, sizeof length,
                            (void *)(vector + i * MMSGHDR_SIZE + MMSGHDR_LENGTH_OFFSET));
        bytes += length;
    }
    return bytes;
}

/* Sorts a write by whether the shim could have sent it together with the socket's last one. */
static __always_inline void follow_runs(struct trace_counts *all, struct last_write *last,
                                        struct last_write *next, struct tcp_sock *tcp)
{
    bool was_read = next->read_up_to != last->read_up_to;
    if (!last->time || was_read) {
        /* Whether the first write is a reply is unknown; to assume so promises less. */
        next->is_reply = true;
        return;
    }

    bool is_run = next->thread == last->thread && next->pauses == last->pauses;
    all->runs += is_run;
    bool reply_has_left = last->is_reply && (!is_run || next->turns != last->turns);
    next->is_reply = last->is_reply && !reply_has_left;
    if (!last->could_be_held || !next->could_ride || reply_has_left || next->time < last->time)
        return;

    uint64_t gap = next->time - last->time;
    struct gap_bucket *bucket = (is_run ? all->busy_gaps : all->paused_gaps) + bucket_of(gap >> 10);
    bucket->count++;
    bucket->nanoseconds += gap;
    bucket->strides += next->writes - last->writes;
    if (next->is_reply && !(BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle) & TCP_NAGLE_OFF))
        all->nagled_splits++;
}

static __always_inline void count_call(struct task_struct *task, struct traced_thread *thread,
                                       struct pt_regs___kernel *saved, enum call_kind kind,
                                       long result)
{
    struct file *file = file_of_call(task, saved, kind);
    struct sock *sock = file ? sock_of_file(file) : NULL;
    struct trace_counts *all = this_cpu_counts();
    if (!sock || !all)
        return;
    struct traced_socket *socket =
        find_socket(sock, READ(struct sock, sock, __sk_common.skc_portpair));
    if (!socket && !is_tcp(file, sock))
        return;
    if (result < 0) {
        all->failed_calls++;
        return;
    }
    if (!socket)
        socket = add_socket(sock, (struct volume){0});
    if (!socket) {
        all->lost[LOSS_CALLS]++;
        return;
    }

    uint64_t bytes = kind == CALL_SENDMMSG
                         ? VARIANT(bytes_of_messages)(SYSCALL_ARGUMENT_2(saved), result)
                         : result;
    all->calls.bytes += bytes;
    all->calls.buckets[bucket_of(bytes)]++;
    all->kinds[kind].count++;
    all->kinds[kind].bytes += bytes;
    port_of(all, socket)->calls++;

    uint64_t code = task->mm->start_code;
    all->calls_past_libc += SYSCALL_ADDRESS(saved) - code < task->mm->end_code - code;

    struct tcp_sock *tcp = (struct tcp_sock *)sock;
    struct last_write next = {
        /* TCP has just read the clock, unless the write was corked. */
        .time = READ(struct tcp_sock, tcp, tcp_clock_cache),
        .thread = task->pid,
        .pauses = task->nvcsw + thread->empty_polls,
        .turns = thread->turns,
        .writes = ++thread->writes,
        .read_up_to = READ(struct tcp_sock, tcp, copied_seq),
        .could_be_held = kind <= CALL_SENDMSG && bytes <= largest_held_write,
        .could_ride = kind <= CALL_SENDMSG,
    };
    follow_runs(all, &socket->last, &next, tcp);
    socket->last = next;
}

static __always_inline void count_syscall(struct pt_regs___kernel *saved, long result)
{
    long number = SYSCALL_NUMBER(saved);
    enum call_kind kind = kind_of_call(number);
    if (kind == CALL_KIND_COUNT && !ends_a_turn(number))
        return;

    struct task_struct *task = bpf_get_current_task_btf();
    struct traced_thread *thread = traced(task);
    if (!thread || SYSCALL_IS_32_BIT(task, saved))
        return;

    if (kind < CALL_KIND_COUNT) {
        count_call(task, thread, saved, kind, result);
    } else {
        thread->turns++;
        thread->empty_polls += result == 0;
    }
}

#endif
