#include "process/lifecycle.h"

#include "calls/descriptor.h"
#include "process/code_check.h"
#include "process/crash.h"
#include "process/report.h"
#include "process/scheduling.h"
#include "socket/barrier.h"
#include "sys/log.h"
#include "sys/thread.h"
#include "writer/writer.h"

#include <sched.h>
#include <sys/prctl.h>

/* From linux/seccomp.h, which a musl toolchain may lack. */
enum {
    SECCOMP_INSTALL_STRICT = 0,
    SECCOMP_INSTALL_FILTER = 1,
};

static _Atomic unsigned is_ending;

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

/* `detail` is NULL or says more than the reason. */
static void retire(enum demotion reason, const char *detail)
{
    static _Atomic bool has_begun;
    barrier_finish_all(TRIGGER_BARRIER);
    writer_stop();
    crash_unguard(ALL_SIGNALS);
    descriptor_stop_tracking(reason);
    if (!atomic_exchange(&has_begun, true)) {
        static char buffer[512];
        struct text cause = text_in(buffer, sizeof buffer);
        text_add(&cause, demotion_table[reason].help);
        text_add(&cause, detail ? ": " : "");
        text_add(&cause, detail ? detail : "");
        /* The other reasons follow from a call that the program's author chose to make. */
        bool surprises = reason == DEMOTION_RAW_SYSCALLS || reason == DEMOTION_KERNEL;
        log_line(surprises ? LOG_LEVEL_WARN : LOG_LEVEL_INFO,
                 "all writes go direct from now on: ", buffer);
    }
    /* Now, since opening a file at exit may be fatal by then. */
    report_write();
    __atomic_store_n(&writefold_control.retired, 1 + reason, __ATOMIC_RELAXED);
}

static void retire_if_code_sends(void)
{
    const char *finding = code_check_finding();
    if (finding && !process_is_retired()) {
        atomic_fetch_add(&holding_bans, 1);
        retire(DEMOTION_RAW_SYSCALLS, finding);
    }
}

bool process_is_ready_to_hold(void)
{
    return writer_is_running() && code_check_has_passed() && crash_is_guarded();
}

bool process_prepare_to_hold(void)
{
    code_check_if_quick();
    retire_if_code_sends();
    if (writer_start() && code_check_has_passed())
        crash_guard();
    return process_is_ready_to_hold();
}

uint64_t process_prepare_in_background(void)
{
    uint64_t next = code_check_step();
    retire_if_code_sends();
    return next;
}

static bool finish_all(bool is_end)
{
    if (!enter_and_ban())
        return false;
    atomic_fetch_or(&is_ending, is_end);
    barrier_finish_all(TRIGGER_EXIT);
    if (is_end)
        report_write();
    thread_leave();
    crash_await_death();
    return true;
}

void process_end(void)
{
    finish_all(true);
}

bool process_before_exec(void)
{
    return finish_all(false);
}

bool process_pause(void)
{
    if (!enter_and_ban()) {
        /* A writer that has retired the process may not have gone yet. */
        if (!thread_is_busy() && *process_is_original)
            writer_stop();
        return false;
    }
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
    /* Whoever lifts the last ban sees to it that no remainder is left with nobody to retry it. */
    if (atomic_fetch_sub(&holding_bans, 1) == 1 && atomic_load(&holdings.refused_sockets) &&
        thread_enter()) {
        if (!writer_start() && !atomic_load(&holding_bans))
            barrier_finish_all(TRIGGER_BARRIER);
        crash_guard();
        thread_leave();
    }
}

void process_retire(enum demotion reason)
{
    if (!enter_and_ban())
        return;
    retire(reason, NULL);
    thread_leave();
}

/* With arguments that must fail, libseccomp asks what the kernel supports. */
void process_before_seccomp(unsigned operation, long flags, long filter)
{
    if ((operation == SECCOMP_INSTALL_STRICT && !(unsigned)flags) ||
        (operation == SECCOMP_INSTALL_FILTER && filter)) {
        process_retire(DEMOTION_SECCOMP);
        process_pause();
        /* A vfork child has a filter of its own, but shares the shim's memory with its parent. */
        if (process_is_retired())
            kernel_forbid_own_calls();
    }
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

bool process_before_signal(long target, int number)
{
    bool is_guarded =
        number > 0 && number < SIGNALS && crash_guarded_signals() & SIGNAL_BIT(number);
    if (!is_guarded && (!number || !barrier_has_work()))
        return false;
    if (target > 0 && target != KERNEL(SYS_getpid)) {
        barrier_before_signalling();
        return false;
    }
    if (!enter_and_ban())
        return false;
    barrier_settle_all();
    /* A guard on another thread would let this one run on, which counts on being dead. */
    if (is_guarded)
        crash_unguard(SIGNAL_BIT(number));
    /* A handler may never return to the call, so only a fatal signal is sent under the ban. */
    bool stays_banned = is_guarded || number == SIGKILL;
    thread_leave();
    process_resume(!stays_banned);
    return stays_banned;
}

bool process_before_action(int number, bool to_default)
{
    if (!enter_and_ban())
        return false;
    crash_before_change(number, to_default);
    thread_leave();
    return true;
}

bool process_before_scheduling(void)
{
    if (!enter_and_ban())
        return false;
    if (writer_is_running())
        barrier_flush_all(TRIGGER_BARRIER);
    thread_leave();
    return true;
}

void process_after_scheduling(bool banned)
{
    scheduling_note_change();
    process_resume(banned);
}

void process_after_system(void)
{
    if (!process_is_retired() && thread_enter()) {
        crash_unguard(SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT));
        thread_leave();
    }
}
