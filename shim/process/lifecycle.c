#include "process/lifecycle.h"

#include "process/child_exec.h"
#include "process/code_check.h"
#include "process/crash.h"
#include "process/report.h"
#include "socket/barrier.h"
#include "socket/table.h"
#include "sys/log.h"
#include "writer/writer.h"

#include <sys/auxv.h>

static _Atomic unsigned is_ending;

bool process_is_ending(void)
{
    return atomic_load(&is_ending);
}

bool process_enter_and_ban(void)
{
    if (!process_enter())
        return false;
    atomic_fetch_add(&holdings.bans, 1);
    return true;
}

/* `cause` is NULL, or names a file. It may be the caller's own text, and any bytes. */
static void announce_retirement(enum demotion reason, const char *cause)
{
    static char buffer[512];
    struct text line = text_in(buffer, sizeof buffer);
    text_add(&line, demotion_table[reason].help);
    if (cause) {
        text_add(&line, ": ");
        size_t start = line.length;
        text_add_escaped(&line, cause, strlen(cause));
        control_note_cause(reason, buffer + start);
    }
    /* A setuid program never held, and its user cannot silence it. */
    log_line(getauxval(AT_SECURE) ? LOG_LEVEL_INFO : LOG_LEVEL_WARN,
             "all writes go direct from now on: ", buffer);
}

static void retire(enum demotion reason, const char *cause)
{
    static _Atomic bool has_begun;
    barrier_finish_all(TRIGGER_BARRIER);
    writer_stop();
    crash_unguard(ALL_SIGNALS);
    table_stop(reason);
    if (!atomic_exchange(&has_begun, true))
        announce_retirement(reason, cause);
    /* Now, since opening a file at exit may be fatal by then. */
    report_write();
    __atomic_store_n(&writefold_control.retired, 1 + reason, __ATOMIC_RELAXED);
}

static void retire_if_code_sends(void)
{
    const char *finding = code_check_finding();
    if (finding && !process_is_retired()) {
        atomic_fetch_add(&holdings.bans, 1);
        retire(DEMOTION_RAW_SYSCALLS, finding);
    }
}

/* What was held under the old settings leaves, so that no batch mixes the two. */
void process_adopt_settings(void)
{
    if (!live_settings_adopt_request())
        return;
    barrier_flush_all(TRIGGER_BARRIER);
    if (!live_setting(SETTING_CRASH_FLUSH))
        crash_unguard(ALL_SIGNALS);
    shards_release_memory();
    holdings_wake_writer();
}

static uint64_t prepare_in_background(void)
{
    process_refresh_settings();
    uint64_t next = code_check_step();
    retire_if_code_sends();
    return next;
}

static void remove_guards(void)
{
    crash_unguard(ALL_SIGNALS);
}

static const struct writer_duties duties = {prepare_in_background, remove_guards};

bool process_is_ready_to_hold(void)
{
    return writer_is_running() && code_check_has_passed() && crash_is_guarded();
}

bool process_prepare_to_hold(void)
{
    code_check_if_quick();
    retire_if_code_sends();
    if (writer_start(&duties) && code_check_has_passed())
        crash_guard();
    return process_is_ready_to_hold();
}

bool process_finish(bool is_end)
{
    if (!process_enter_and_ban())
        return false;
    atomic_fetch_or(&is_ending, is_end);
    barrier_finish_all(TRIGGER_EXIT);
    if (is_end)
        report_write();
    child_exec_begin();
    thread_leave();
    crash_await_death();
    return true;
}

bool process_flush_and_ban(void)
{
    if (!process_enter_and_ban())
        return false;
    if (writer_is_running())
        barrier_flush_all(TRIGGER_BARRIER);
    thread_leave();
    return true;
}

bool process_pause(void)
{
    bool banned = process_flush_and_ban();
    /* Also when retired: a writer that has retired the process may not have gone yet. */
    if (*process_is_original && thread_enter()) {
        writer_stop();
        thread_leave();
    }
    return banned;
}

void process_resume(bool banned)
{
    if (!banned)
        return;
    child_exec_failed();
    /* Whoever lifts the last ban sees to it that no remainder is left with nobody to retry it. */
    if (atomic_fetch_sub(&holdings.bans, 1) == 1 && atomic_load(&holdings.refused_sockets) &&
        thread_enter()) {
        if (!writer_start(&duties) && !writer_stays_for_remainders() &&
            !atomic_load(&holdings.bans))
            barrier_finish_all(TRIGGER_BARRIER);
        crash_guard();
        thread_leave();
    }
}

void process_retire_naming(enum demotion reason, const char *file)
{
    if (!process_enter_and_ban())
        return;
    retire(reason, file);
    thread_leave();
}

void process_retire(enum demotion reason)
{
    process_retire_naming(reason, NULL);
}

void process_before_filter(void)
{
    process_retire(DEMOTION_SECCOMP);
    process_pause();
    /* A vfork child has a filter of its own, but shares the shim's memory with its parent. */
    if (process_is_retired())
        kernel_forbid_own_calls();
}
