/* Calls that fail, or miss a thread, in a process that has more threads than it knows of. */
#include "../support/all.h"
#include "../support/capabilities.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    CALL_LANDLOCK_RESTRICT_SELF = 446,
};

int capset(void *header, const void *sets);

static struct capabilities all_permitted_in_effect(void)
{
    struct capabilities own = {.header = {CAPABILITIES_VERSION}};
    MUST(RAW(capget, own.header, own.sets));
    own.sets[0].effective = own.sets[0].permitted;
    own.sets[1].effective = own.sets[1].permitted;
    return own;
}

/* The kernel may refuse some of these, but the shim cannot know that beforehand. */
static int change_credentials_somehow(void)
{
    uid_t user = getuid();
    gid_t group = getgid();
    struct capabilities own = all_permitted_in_effect();
    if (way("setuid"))
        return setuid(user);
    if (way("seteuid"))
        return seteuid(user);
    if (way("setreuid"))
        return setreuid(user, user);
    if (way("setresuid"))
        return setresuid(user, user, user);
    if (way("setfsuid"))
        return setfsuid(user);
    if (way("setgid"))
        return setgid(group);
    if (way("setegid"))
        return setegid(group);
    if (way("setregid"))
        return setregid(group, group);
    if (way("setresgid"))
        return setresgid(group, group, group);
    if (way("setfsgid"))
        return setfsgid(group);
    if (way("setgroups"))
        return setgroups(1, &group);
    if (way("initgroups"))
        return initgroups("root", group);
    if (way("capset"))
        return capset(own.header, own.sets);
    if (way("PR_SET_KEEPCAPS"))
        return prctl(PR_SET_KEEPCAPS, 0, 0, 0, 0);
    if (way("PR_SET_NO_NEW_PRIVS"))
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (way("landlock"))
        return (int)syscall(CALL_LANDLOCK_RESTRICT_SELF, -1, 0);
    if (way("SYS_capset"))
        return (int)syscall(SYS_capset, own.header, own.sets);
    return way("SYS_setresuid") ? (int)syscall(SYS_setresuid, user, user, user) : -1;
}

/* A writer that stayed would keep the privileges that the program gave up. */
SCENARIO(writers_are_gone_before_credentials_change,
         .ways = "setuid seteuid setreuid setresuid setfsuid setgid setegid setregid setresgid "
                 "setfsgid setgroups initgroups capset SYS_capset SYS_setresuid "
                 "PR_SET_KEEPCAPS PR_SET_NO_NEW_PRIVS landlock",
         .profiles = WITH_SHIM)
{
    struct link *link = link_holding(0);
    pid_t writers[WRITERS_MAX];
    int count;
    AWAIT((count = find_writers(writers)) > 0);
    change_credentials_somehow();
    for (int i = 0; i < count; i++)
        CHECK_THAT(RAW(tgkill, getpid(), writers[i], 0), ==, -ESRCH);
    expect_delivered(link);
    hold(link);
    finish(link);
}

static void skip_with_foreign_threads(void)
{
    skip_on(ON_TSAN | ON_QEMU, "the sanitizer or emulator has a thread of its own");
}

/* libc repeats setgroups on each thread, and aborts if one lacks the capability. */
SCENARIO(a_daemon_may_keep_capabilities_across_setuid)
{
    skip_with_foreign_threads();
    if (getuid() != 0)
        skip("it needs root");
    struct link *link = link_holding(0);
    MUST(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0));
    MUST(setuid(NOBODY));
    hold(link);
    struct capabilities own = all_permitted_in_effect();
    MUST(capset(own.header, own.sets));
    hold(link);
    MUST(setgroups(0, NULL));
    hold(link);
    finish(link);
}

static long change_namespace_somehow(void)
{
    int own_mounts = MUST(open("/proc/self/ns/mnt", O_RDONLY));
    if (way("unshare"))
        return unshare(CLONE_NEWUSER);
    if (way("SYS_unshare"))
        return syscall(SYS_unshare, CLONE_NEWUSER);
    if (way("setns"))
        return setns(own_mounts, CLONE_NEWNS);
    return way("SYS_setns") ? syscall(SYS_setns, own_mounts, CLONE_NEWNS) : -1;
}

/* With a second thread, even one that has just been joined, these fail with EINVAL. */
SCENARIO(namespaces_can_be_changed, .ways = "unshare SYS_unshare setns SYS_setns")
{
    skip_with_foreign_threads();
    struct link *link = link_holding(0);
    long result = change_namespace_somehow();
    if (result != 0 && (errno == EPERM || errno == ENOSPC))
        skip("namespaces are not allowed here");
    MUST(result);
    hold(link);
    finish(link);
}

/* After this the kernel refuses the process new threads. */
SCENARIO(writes_arrive_after_a_new_pid_namespace_is_asked_for)
{
    skip_with_foreign_threads();
    struct link *link = link_holding(0);
    if (unshare(CLONE_NEWPID) != 0)
        skip("namespaces are not allowed here");
    put_burst(link);
    finish(link);
}

/* From linux/filter.h and linux/seccomp.h. */
struct instruction {
    uint16_t code;
    uint8_t if_true;
    uint8_t if_false;
    uint32_t operand;
};

#define LOAD_CALL_NUMBER \
    {                    \
        0x20, 0, 0, 0    \
    }
#define KILL_ON(call)          \
    {0x15, 0, 1, SYS_##call},  \
    {                          \
        0x06, 0, 0, 0x80000000 \
    }
#define ALLOW                  \
    {                          \
        0x06, 0, 0, 0x7fff0000 \
    }

enum {
    PRCTL_FILTER_MODE = 2,
    SECCOMP_FILTER_OPERATION = 1,
    FILTER_ALL_THREADS = 1,
};

struct filter {
    unsigned short length;
    const struct instruction *instructions;
};

/* It kills on calls that the program does not make, but that holding would. */
static void install_filter_somehow(void)
{
    static const struct instruction instructions[] = {
        LOAD_CALL_NUMBER, KILL_ON(clone),   KILL_ON(clone3), KILL_ON(futex),
        KILL_ON(sendmsg), KILL_ON(madvise), KILL_ON(prctl),  ALLOW,
    };
    struct filter filter = {sizeof instructions / sizeof *instructions, instructions};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (way("prctl"))
        MUST(prctl(PR_SET_SECCOMP, PRCTL_FILTER_MODE, &filter, 0, 0));
    else if (way("SYS_prctl"))
        MUST(syscall(SYS_prctl, PR_SET_SECCOMP, PRCTL_FILTER_MODE, &filter, 0, 0));
    else if (way("SYS_seccomp"))
        MUST(syscall(SYS_seccomp, SECCOMP_FILTER_OPERATION, 0, &filter));
}

SCENARIO(after_the_programs_own_seccomp_filter_writes_go_direct_for_good, .retires = "*",
         .ways = "prctl SYS_prctl SYS_seccomp")
{
    skip_on(ON_TSAN | ON_ASAN | ON_QEMU, "the sanitizer or emulator cannot live under the filter");
    struct link *link = link_holding(0);
    install_filter_somehow();
    CHECK_THAT(thread_count(), ==, 1);
    expect_direct(link);
    finish(link);

    struct link *later = link_open(0);
    expect_direct(later);
    MUST(poll(NULL, 0, 1));
    finish(later);
}

/* Strict mode allows read, write and exit alone, so the hooks must make no call of their own. */
static void write_in_strict_mode(struct link *link)
{
    hold(link);
    if (prctl(PR_SET_SECCOMP, 1, 0, 0, 0) != 0)
        skip("strict mode cannot follow the filter that this test already runs under");
    put_burst(link);
    RAW(exit, EXIT_SUCCESS);
}

SCENARIO(under_a_filter_the_hooks_make_no_call_of_their_own, .retires = "*")
{
    skip_on(ON_TSAN | ON_ASAN | ON_QEMU, "the sanitizer or emulator cannot live under the filter");
    struct link *link = link_new(0);
    expect_success(start_owner(write_in_strict_mode, link));
    expect_end(link);
}

static atomic_int replies;
static atomic_bool is_filtered;

static void answer_requests(struct link *link)
{
    for (int left = 3; left; left -= is_filtered) {
        MUST(RAW(write, link->peer, "?", 1));
        CHECK_THAT(read(link->fd, &(char){0}, 1), ==, 1);
        put_burst(link);
        replies++;
        AWAIT(!way("parked") || is_filtered);
        undelivered(link);
    }
}

/* The other thread has a reply in mind, or is in the middle of the shim, when the filter comes. */
SCENARIO(no_other_thread_makes_a_call_of_the_shims_after_a_filter, .retires = "*",
         .ways = "parked busy")
{
    skip_on(ON_TSAN | ON_ASAN | ON_QEMU, "the sanitizer or emulator cannot live under the filter");
    static const struct instruction instructions[] = {
        LOAD_CALL_NUMBER,    KILL_ON(ppoll),   KILL_ON(fcntl),
        KILL_ON(getsockopt), KILL_ON(sendmsg), ALLOW,
    };
    struct filter filter = {sizeof instructions / sizeof *instructions, instructions};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    struct link *link = link_holding(0);
    pthread_t thread = start_thread(answer_requests, link);
    AWAIT(replies >= (way("busy") ? 20 : 1));
    CHECK_THAT(syscall(SYS_seccomp, SECCOMP_FILTER_OPERATION, FILTER_ALL_THREADS, &filter), ==, 0);
    is_filtered = true;
    join(thread);
    AWAIT(undelivered(link) == 0);
}

/* As gVisor does, which fails these two questions with ENOPROTOOPT. */
SCENARIO(kernel_that_does_not_tell_the_room, .profiles = "workload")
{
    static const struct instruction instructions[] = {
        LOAD_CALL_NUMBER,
        {0x15, 3, 0, SYS_ioctl},
        {0x15, 0, 3, SYS_getsockopt},
        {0x20, 0, 0, 32}, /* loads the third argument */
        {0x15, 0, 1, SO_MEMINFO},
        {0x06, 0, 0, 0x50000 | ENOPROTOOPT},
        ALLOW,
    };
    struct filter filter = {sizeof instructions / sizeof *instructions, instructions};
    MUST(RAW(prctl, PR_SET_NO_NEW_PRIVS, 1));
    MUST(RAW(seccomp, SECCOMP_FILTER_OPERATION, 0, &filter));
    struct link *link = link_open(0);
    for (int i = 0; i < 250; i++)
        put_burst(link);
    finish(link);
}

static long locked_kilobytes(void)
{
    char status[4096] = "";
    int file = MUST(open("/proc/self/status", O_RDONLY));
    CHECK(read(file, status, sizeof status - 1) > 0 && close(file) == 0);
    return strtol(strstr(status, "VmLck:") + strlen("VmLck:"), NULL, 10);
}

SCENARIO(under_mlockall_the_writer_locks_a_small_stack, .profiles = "delay")
{
    skip_on(ON_TSAN | ON_ASAN | ON_QEMU, "the sanitizer or emulator maps memory of its own");
    struct link *link = link_open(0);
    if (mlockall(MCL_FUTURE) != 0)
        skip("this user may not lock memory");
    long before = locked_kilobytes();
    hold(link);
    AWAIT(writer_count() == 1);
    CHECK_THAT(locked_kilobytes() - before, <, 512);
    finish(link);
}

/* Linked with the shim and setgid, since such a program ignores LD_PRELOAD. */
SCENARIO(privileged, .profiles = "workload")
{
    if (!getauxval(AT_SECURE))
        skip("setgid has no effect here");
    CHECK(shim_is_loaded());
    CHECK_THAT(shim_setting(SETTING_MODE), ==, MODE_AUTO);
    shim_set(SETTING_MODE, "delay");
    struct link *link = link_open(0);
    expect_direct(link);
    finish(link);
}
