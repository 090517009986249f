#include "sys/thread.h"

#include "process/fork.h"

#include <pthread.h>
#include <signal.h>

/* glibc keeps this many keys inside the thread; a later one needs malloc. */
enum {
    KEYS_WITHOUT_MALLOC = 32
};

static bool never_wiped = true;

_Thread_local struct thread this_thread;
bool *process_is_original = &never_wiped;

static pthread_key_t exit_key;
static void (*exit_handler)(bool is_last);
static _Atomic uint32_t program_threads;

static void count_in_shard(bool as_owner)
{
    this_thread.owns_shard = as_owner;
    this_thread.counters = &counter_shards[(this_thread.shard - shards) + (as_owner ? 0 : SHARDS)];
}

static void thread_exits(void *unused)
{
    (void)unused;
    thread_end_direct_write();
    if (!this_thread.is_writer)
        exit_handler(atomic_fetch_sub(&program_threads, 1) == 1);
    /* The thread keeps its pointer: later destructors may still write, sharing the shard. */
    count_in_shard(false);
    shard_leave(this_thread.shard);
}

void thread_start(void (*on_exit)(bool is_last))
{
    if (pthread_key_create(&exit_key, thread_exits) == 0 && exit_key < KEYS_WITHOUT_MALLOC)
        exit_handler = on_exit;
    /* An earlier library's constructor may have made it enter already. */
    thread_reset_in_child();
    thread_prepare();
}

void thread_reset_in_child(void)
{
    this_thread.shard = NULL;
    this_thread.reply_count = 0;
    atomic_store(&program_threads, 0);
}

void thread_prepare(void)
{
    static _Atomic uint32_t threads_seen;

    if (!*process_is_original)
        fork_reset_in_child();
    if (this_thread.shard)
        return;
    bool is_owner;
    this_thread.shard = shard_join(&is_owner);
    count_in_shard(is_owner);
    /* Far apart, so that one thread's turn is not mistaken for another's. */
    this_thread.turn = this_thread.wake = (atomic_fetch_add(&threads_seen, 1) + 1) * 0x9e3779b9U;
    atomic_fetch_add(&program_threads, !this_thread.is_writer);
    if (exit_handler)
        pthread_setspecific(exit_key, &this_thread);
}

void thread_deliver_signals(void)
{
    uint64_t deferred = atomic_exchange(&this_thread.deferred_signals, 0);
    /* Each has kept the shim's calls allowed for this one, from which a handler may not return. */
    for (uint64_t left = deferred; left; left &= left - 1)
        kernel_end_calls();
    kernel_call(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&deferred, 0, sizeof deferred, 0, 0);
}
