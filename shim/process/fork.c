#include "process/fork.h"

#include "process/code_check.h"
#include "process/crash.h"
#include "process/handlers.h"
#include "process/lifecycle.h"
#include "process/report.h"
#include "socket/barrier.h"
#include "socket/table.h"
#include "sys/real.h"
#include "sys/thread.h"
#include "writer/writer.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

/* Linux 4.14 has it; older C libraries lack the name. */
enum {
    ADVICE_WIPE_ON_FORK = 18
};

void fork_prepare(void)
{
    atomic_fetch_add(&holding_bans, 1);
    if (!process_is_retired() && thread_enter()) {
        barrier_settle_all();
        code_check_await_step();
        thread_leave();
    }
}

void fork_resume_parent(void)
{
    /* Only now, to take in the sockets that other threads accepted meanwhile. */
    socket_mark_all_shared();
    process_resume(true);
}

static void resume_child(void)
{
    /* Emulators accept the advice to wipe, and ignore it. */
    *process_is_original = false;
    if (!process_is_retired() && thread_enter())
        thread_leave();
}

long fork_resume(long result)
{
    if (result == 0)
        resume_child();
    else
        fork_resume_parent();
    return result;
}

static void resume_child_of_libc(void)
{
    resume_child();
    if (*process_is_original)
        writer_allow();
}

void fork_start(void)
{
    bool *page = kernel_map(sizeof *page);
    if (page) {
        KERNEL(SYS_madvise, page, sizeof *page, ADVICE_WIPE_ON_FORK);
        *page = true;
        process_is_original = page;
    }
    pthread_atfork(fork_prepare, fork_resume_parent, resume_child_of_libc);
}

void fork_share_sockets(void)
{
    fork_prepare();
    fork_resume_parent();
}

bool fork_before_vfork(void)
{
    fork_prepare();
    return thread_is_busy();
}

/* Not earlier: a signal deferred in the parent would stay blocked in the child. */
int fork_enter_vfork_child(void)
{
    thread_set_busy(true);
    return 0;
}

long fork_after_vfork(long result, bool was_busy)
{
    if (!was_busy)
        thread_leave();
    fork_resume_parent();
    return libc_result(result);
}

bool fork_can_follow(unsigned long clone_flags)
{
    bool runs_in_our_memory =
        (clone_flags & CLONE_VM) && (clone_flags & (CLONE_VFORK | CLONE_SETTLS)) != CLONE_VFORK;
    if (!runs_in_our_memory && !(clone_flags & CLONE_FILES))
        return true;
    process_retire(DEMOTION_PROCESS);
    return false;
}

/* Writes only to the slots that need it, since each write copies a page. */
static void reset_sockets(void)
{
    unsigned fd = 0;
    for (struct socket *socket; (socket = table_next(&fd));) {
        if (lock_is_taken(&socket->lock) || lock_is_taken(&socket->send_lock) ||
            PEEK(socket->holding) || PEEK(socket->direct_writes))
            socket_reset_in_child(socket);
    }
    socket_start_lineage();
    socket_mark_all_shared();
}

void fork_reset_in_child(void)
{
    *process_is_original = true;
    kernel_reset_in_child();
    signals_set_process();
    crash_reset_in_child();
    code_check_reset_in_child();
    writer_reset_in_child();
    memory_reset_in_child();
    shards_reset_in_child();
    live_settings_reset_in_child();
    memset(&holdings, 0, sizeof holdings);
    reset_sockets();
    thread_reset_in_child();
    report_reset_in_child();
    atomic_store(&holding_bans, process_is_retired() || process_is_ending());
}
