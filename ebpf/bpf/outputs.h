/*
 * The calls that are other output: those by which a process has an effect on its own host, and
 * before which the shim gives its queued bytes to the kernel. Rare ones, such as mknod, are left
 * out, since they cannot change a prediction.
 */
#ifndef WRITEFOLD_BPF_OUTPUTS_H
#define WRITEFOLD_BPF_OUTPUTS_H

#include "ebpf/bpf/sockets.h"

/* Of the files that have no inode of their own, only an eventfd takes writes. */
static __always_inline bool is_anonymous(struct file *file)
{
    return BPF_CORE_READ(file, f_inode, i_sb, s_magic) == ANONYMOUS_FILE_SYSTEM;
}

static __always_inline bool closing_is_output(struct file *file)
{
    if (socket_number(file))
        return protocol_of(file, sock_of_file(file)) != PROTOCOL_TCP;
    return (READ(struct file, file, f_mode) & FILE_IS_WRITABLE) && !is_anonymous(file);
}

/* For a call that is neither a send call nor a close. */
static __always_inline bool is_output(struct pt_regs___kernel *saved, long number)
{
    switch (number) {
    case __NR_openat:
        return SYSCALL_ARGUMENT_3(saved) & (OPEN_CREATES | OPEN_TRUNCATES);
#ifdef __NR_rename
    case __NR_rename:
    case __NR_unlink:
    case __NR_link:
    case __NR_mkdir:
#endif
    case __NR_renameat:
    case __NR_renameat2:
    case __NR_unlinkat:
    case __NR_linkat:
    case __NR_mkdirat:
    case __NR_pwrite64:
    case __NR_pwritev:
    case __NR_ftruncate:
    case __NR_fsync:
    case __NR_fdatasync:
    case __NR_msync:
    case __NR_flock:
    case __NR_kill:
    case __NR_mq_timedsend:
    case __NR_msgsnd:
    case __NR_semop:
    case __NR_semtimedop:
        return true;
    default:
        return false;
    }
}

#endif
