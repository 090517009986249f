#include "core/process.h"

#include "core/barrier.h"
#include "core/descriptor.h"
#include "core/report.h"
#include "core/thread.h"
#include "core/writer.h"
#include "sys/log.h"

#include <sched.h>
#include <sys/prctl.h>

/* From linux/seccomp.h, which a musl toolchain may lack. */
enum {
    SECCOMP_INSTALL_STRICT = 0,
    SECCOMP_INSTALL_FILTER = 1,
};

static _Atomic bool is_ending;

bool process_is_retired(void)
{
    return __atomic_load_n(&writefold_control.retired, __ATOMIC_RELAXED);
}

bool process_is_ending(void)
{
    return atomic_load(&is_ending);
}

static bool enter_and_ban(void)
{
    if (process_is_retired() || !thread_enter())
        return false;
    atomic_fetch_add(&holding_bans, 1);
    return true;
}

void process_end(void)
{
    if (!enter_and_ban())
        return;
    atomic_store(&is_ending, true);
    barrier_finish_all(TRIGGER_EXIT);
    report_write();
    thread_leave();
}

bool process_before_exec(void)
{
    if (!enter_and_ban())
        return false;
    barrier_finish_all(TRIGGER_EXIT);
    thread_leave();
    return true;
}

bool process_pause(void)
{
    if (!enter_and_ban())
        return false;
    if (writer_is_running())
        barrier_flush_all(TRIGGER_BARRIER);
    writer_stop();
    thread_leave();
    return true;
}

void process_resume(bool banned)
{
    if (!banned)
        return;
    /* Whoever lifts the last ban sees to it that no tail is left with nobody to retry it. */
    if (atomic_fetch_sub(&holding_bans, 1) == 1 && atomic_load(&holdings.stalled_sockets) &&
        thread_enter()) {
        if (!writer_start() && !atomic_load(&holding_bans))
            barrier_finish_all(TRIGGER_BARRIER);
        thread_leave();
    }
}

void process_retire(enum demotion reason)
{
    if (!enter_and_ban())
        return;
    barrier_finish_all(TRIGGER_BARRIER);
    writer_stop();
    descriptor_stop_tracking(reason);
    log_line(LOG_LEVEL_INFO, "all writes go direct from now on: ", demotion_table[reason].help);
    /* Now, since opening a file at exit may be fatal by then. */
    report_write();
    this_thread.reply_count = 0;
    this_thread.times_waits = false;
    __atomic_store_n(&writefold_control.retired, 1 + reason, __ATOMIC_RELAXED);
    thread_leave();
}

/* With arguments that must fail, libseccomp asks what the kernel supports. */
void process_before_seccomp(unsigned operation, long flags, long filter)
{
    if ((operation == SECCOMP_INSTALL_STRICT && !(unsigned)flags) ||
        (operation == SECCOMP_INSTALL_FILTER && filter))
        process_retire(DEMOTION_SECCOMP);
}

bool process_before_unshare(unsigned long flags)
{
    /* Afterwards one number could mean different sockets to different threads. */
    if (flags & CLONE_FILES)
        process_retire(DEMOTION_PROCESS);
    return process_pause();
}

bool process_before_prctl(int operation, long first, long second)
{
    /* prctl numbers the modes from 1. */
    if (operation == PR_SET_SECCOMP)
        process_before_seccomp((unsigned)first - 1, 0, second);
    /* These change one thread's rights; the next writer inherits them. */
    bool narrows_rights = operation == PR_SET_KEEPCAPS || operation == PR_CAPBSET_DROP ||
                          operation == PR_SET_SECUREBITS || operation == PR_SET_NO_NEW_PRIVS ||
                          operation == PR_CAP_AMBIENT;
    return narrows_rights && process_pause();
}

void process_before_signal(long target, int number)
{
    if (!number || !barrier_has_work())
        return;
    if (target <= 0 || target == KERNEL(SYS_getpid))
        barrier_flush_held();
    else
        barrier_before_signalling();
}
