/*
 * syscall(), through which a program can make any of the other calls. Each gets the care that its
 * own hook takes, but goes to the real syscall(): a library whose write() is made of syscall()
 * would otherwise recurse. No write is held here.
 */
#include "calls/descriptor.h"
#include "calls/message.h"
#include "calls/read.h"
#include "calls/socket_options.h"
#include "calls/write.h"
#include "hooks/hook.h"
#include "process/code_check.h"
#include "process/fork.h"
#include "process/handlers.h"
#include "process/lifecycle.h"
#include "socket/barrier.h"

#include <sched.h>

/* From linux/io_uring.h and linux/futex.h, which a musl toolchain may lack. */
enum {
    RING_FLAGS_WORD = 2, /* in struct io_uring_params */
    RING_IS_POLLED = 2,
    FUTEX_IS_PRIVATE = 128,
};

struct call {
    long number;
    long with[6];
};

static long dispatch(const struct call *call);

static long early_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return libc_result(AS_IS(number));
}

REAL_SYMBOL(real_syscall, "syscall", .address = (void *)early_syscall);

/* It reads a sixth argument from the stack, whether or not one was passed. */
__attribute__((no_sanitize("address"))) HOOK_ONLY(long, syscall, long number, ...)
{
    struct call call = {.number = number};
    TAKE_ARGUMENTS(number, call.with);
    return dispatch(&call);
}

static long pass(const struct call *call)
{
    const long *with = call->with;
    return REAL(syscall)(call->number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

static long pass_write(const struct call *call, long fd, long flags)
{
    struct write_call write = write_unholdable((int)fd, WRITE_ANY_SIZE, (int)flags);
    return SEND(&write, pass(call));
}

static long pass_read(const struct call *call, long flags, bool wants_bytes)
{
    struct read_call read = {.fd = (int)call->with[0],
                             .flags = (int)flags,
                             .wants_bytes = wants_bytes,
                             .makes_descriptors =
                                 (call->number == SYS_recvmsg || call->number == SYS_recvmmsg) &&
                                 !table_tcp_socket((int)call->with[0])};
    return RECEIVE(&read, pass(call));
}

static long pass_and_resume(const struct call *call, bool banned)
{
    long result = pass(call);
    process_resume(banned);
    return result;
}

static long pass_clone(const struct call *call, unsigned long flags)
{
    /* A child in this memory comes back on this stack or a strange one, as it would from libc. */
    if (!fork_can_follow(flags & CLONE_VM ? CLONE_VM : flags))
        return pass(call);
    fork_prepare();
    return fork_resume(pass(call));
}

static long pass_sigaction(const struct call *call)
{
    int number = (int)call->with[0];
    const struct kernel_action *action = (const struct kernel_action *)call->with[1];
    bool banned = action && handlers_before_installing(number, (void *)action->handler);
    long result = pass(call);
    handlers_after_installing(number, result ? NULL : (struct kernel_action *)call->with[2],
                              banned);
    return result;
}

static bool dispatch_transfer(const struct call *call, long *result)
{
    const long *with = call->with;
    switch (call->number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendfile:
        *result = pass_write(call, with[0], 0);
        return true;
    case SYS_splice:
        *result = pass_write(call, with[2], 0);
        return true;
    case SYS_sendto:
        *result = pass_write(call, with[0], with[3]);
        return true;
    case SYS_sendmsg:
        message_sending((const struct msghdr *)with[1]);
        *result = pass_write(call, with[0], with[2]);
        return true;
    case SYS_sendmmsg:
        message_sending_many((const struct mmsghdr *)with[1], (unsigned)with[2]);
        *result = pass_write(call, with[0], with[3]);
        return true;
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
        *result = pass_read(call, 0, with[2]);
        return true;
    case SYS_recvfrom:
        *result = pass_read(call, with[3], with[2]);
        return true;
    case SYS_recvmsg:
        *result = pass_read(call, with[2], true);
        if (*result >= 0)
            message_received((const struct msghdr *)with[1]);
        return true;
    case SYS_recvmmsg:
        *result = pass_read(call, with[3], false);
        message_received_many((const struct mmsghdr *)with[1], (int)*result);
        return true;
    default:
        return false;
    }
}

static bool dispatch_descriptor(const struct call *call, long *result)
{
    const long *with = call->with;
    int fd = (int)with[0];
    struct option option = {.fd = fd, .level = (int)with[1], .name = (int)with[2]};
    switch (call->number) {
    case SYS_socket:
        *result = descriptor_made_socket((int)pass(call), fd, (int)with[1], (int)with[2]);
        return true;
    case SYS_accept:
    case SYS_accept4:
        *result = read_before_accept(fd) ? descriptor_accepted((int)pass(call), fd) : -1;
        return true;
    case SYS_dup:
        descriptor_duplicating(fd);
        *result = descriptor_duplicated((int)pass(call), fd);
        return true;
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        descriptor_replacing(fd, (int)with[1]);
        *result = descriptor_duplicated((int)pass(call), fd);
        return true;
    case SYS_fcntl:
        socket_options_before_fcntl(fd, (int)with[1]);
        *result = socket_options_after_fcntl(fd, (int)with[1], (int)pass(call));
        return true;
    case SYS_setsockopt:
        socket_options_before_set(&option, (const void *)with[3], (socklen_t)with[4]);
        *result = socket_options_after_set(&option, (const void *)with[3], (int)pass(call));
        return true;
    case SYS_getsockopt:
        socket_options_before_get(&option);
        *result = socket_options_after_get(&option, (void *)with[3], (socklen_t *)with[4],
                                           (int)pass(call));
        return true;
#ifdef SYS_open
    case SYS_open:
    case SYS_creat:
    case SYS_eventfd:
#endif
    case SYS_openat:
    case CALL_OPENAT2:
    case SYS_eventfd2:
    case SYS_memfd_create:
        *result = descriptor_opened((int)pass(call));
        return true;
#ifdef SYS_pipe
    case SYS_pipe:
#endif
    case SYS_pipe2:
        *result = descriptor_opened_pair((int *)with[0], (int)pass(call));
        return true;
    case SYS_socketpair:
        flush_await_sends();
        *result = descriptor_opened_pair((int *)with[3], (int)pass(call));
        return true;
    case CALL_PIDFD_GETFD:
        flush_await_sends();
        *result = descriptor_taken((int)pass(call));
        return true;
    case CALL_IO_URING_SETUP:
        *result = descriptor_opened((int)pass(call));
        if (*result >= 0 && (((const uint32_t *)with[1])[RING_FLAGS_WORD] & RING_IS_POLLED))
            code_check_note_polled_ring();
        return true;
    default:
        return false;
    }
}

static bool dispatch_process(const struct call *call, long *result)
{
    const long *with = call->with;
    switch (call->number) {
#ifdef SYS_fork
    case SYS_fork:
        *result = pass_clone(call, 0);
        return true;
#endif
    case SYS_clone:
        *result = pass_clone(call, (unsigned long)with[0]);
        return true;
    case CALL_CLONE3:
        /* Its struct begins with the flags; programs probe for it without one. */
        *result = with[0] && with[1] ? pass_clone(call, *(unsigned long *)with[0]) : pass(call);
        return true;
    case SYS_execve:
    case SYS_execveat:
        *result = pass_and_resume(call, process_before_exec());
        return true;
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setfsuid:
    case SYS_setfsgid:
    case SYS_setgroups:
    case SYS_capset:
    case SYS_setns:
    case CALL_LANDLOCK_RESTRICT_SELF:
        *result = pass_and_resume(call, process_pause());
        return true;
    case SYS_unshare:
        *result = pass_and_resume(call, process_before_unshare((unsigned long)with[0]));
        return true;
    case SYS_prctl:
        *result = pass_and_resume(call, process_before_prctl((int)with[0], with[1], with[2]));
        return true;
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
        *result = pass_and_resume(call, process_before_signal((int)with[0], (int)with[1]));
        return true;
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
        *result = pass_and_resume(call, process_before_signal((int)with[0], (int)with[2]));
        return true;
    case SYS_tkill:
    case CALL_PIDFD_SEND_SIGNAL:
        *result = pass_and_resume(call, process_before_signal(0, (int)with[1]));
        return true;
    case SYS_sched_setscheduler:
    case SYS_sched_setattr: {
        bool banned = process_before_scheduling();
        *result = pass(call);
        process_after_scheduling(banned);
        return true;
    }
    case SYS_rt_sigaction:
        *result = pass_sigaction(call);
        return true;
    default:
        return false;
    }
}

/* For the calls that need nothing afterwards. */
static void prepare(const struct call *call)
{
    const long *with = call->with;
    switch (call->number) {
    case SYS_close:
        descriptor_closing((int)with[0]);
        break;
    case CALL_CLOSE_RANGE:
        descriptor_closing_range((unsigned)with[0], (unsigned)with[1], (unsigned)with[2]);
        break;
    case SYS_shutdown:
        descriptor_shutting_down((int)with[0], (int)with[1]);
        break;
    case SYS_connect:
        socket_options_before_connect((int)with[0]);
        break;
    case SYS_ioctl:
        socket_options_before_ioctl((int)with[0], (unsigned long)with[1]);
        break;
    case SYS_exit_group:
        process_end();
        break;
    case SYS_exit:
        /* No destructor will run, and the writer must not be left as the last thread. */
        process_resume(process_pause());
        break;
    case SYS_seccomp:
        process_before_seccomp((unsigned)with[0], with[1], with[2]);
        break;
    case SYS_io_submit:
        /* What it submits may write to any socket. */
        barrier_flush_held();
        break;
    case CALL_IO_URING_ENTER:
        barrier_before_ring();
        break;
    case SYS_futex:
        if (!(with[1] & FUTEX_IS_PRIVATE))
            barrier_before_signalling();
        break;
    case SYS_flock:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_msgsnd:
    case SYS_mq_timedsend:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_vmsplice:
    case SYS_tee:
    case SYS_copy_file_range:
        barrier_before_signalling();
        break;
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_epoll_wait:
    case SYS_pause:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_epoll_pwait:
    case CALL_EPOLL_PWAIT2:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_waitid:
        wait_before_sleep();
        break;
    default:
        break;
    }
}

static long dispatch(const struct call *call)
{
    long result;
    if (dispatch_transfer(call, &result) || dispatch_descriptor(call, &result) ||
        dispatch_process(call, &result))
        return result;
    prepare(call);
    return pass(call);
}
