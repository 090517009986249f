/* Programs linked with an older glibc, and C libraries that lack a function which has a hook. */
#include "../support/all.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__GLIBC__) && defined(__x86_64__)
#define OLD(name, version) __asm__(".symver old_" #name ", " #name "@GLIBC_" version)
OLD(pthread_kill, "2.2.5");
OLD(posix_spawn, "2.2.5");
OLD(posix_spawnp, "2.2.5");
OLD(quick_exit, "2.10");
__typeof__(pthread_kill) old_pthread_kill;
__typeof__(posix_spawn) old_posix_spawn, old_posix_spawnp;
__typeof__(quick_exit) old_quick_exit;
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern void *__dso_handle;

static void exit_with_seven(void *unused)
{
    (void)unused;
    _exit(7);
}

static void hold_and_exit_quickly(struct link *link)
{
    __cxa_thread_atexit_impl(exit_with_seven, NULL, &__dso_handle);
    hold(link);
    (way("old") ? old_quick_exit : quick_exit)(EXIT_SUCCESS);
}

static void end_at_once(struct link *link)
{
    (void)link;
}

/* The old one hands a file with no known format to the shell. */
static void spawn_a_bare_script(__typeof__(posix_spawn) *spawn, bool is_old)
{
    char path[] = "/tmp/writefold-script-XXXXXX";
    int file = MUST(mkstemp(path));
    CHECK(write(file, "exit 0\n", 7) == 7 && fchmod(file, 0700) == 0 && close(file) == 0);
    pid_t child;
    int error = spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ);
    if (!error)
        expect_success(child);
    MUST(unlink(path));
    CHECK_THAT(error, ==, is_old ? 0 : ENOEXEC);
}
#endif

SCENARIO(each_symbol_version_keeps_its_behaviour, .ways = "old new", .profiles = "plain delay")
{
#if defined(__GLIBC__) && defined(__x86_64__)
    skip_on(ON_ASAN | ON_TSAN, "the sanitizers stand in for every version with one");
    bool is_old = either_way("old", "new");
    struct link *link = link_new(0);
    int status = status_of(start_owner(hold_and_exit_quickly, link));
    CHECK_THAT(WEXITSTATUS(status), ==, is_old ? 7 : 0);
    expect_end(link);

    link = link_holding(0);
    spawn_a_bare_script(is_old ? old_posix_spawn : posix_spawn, is_old);
    expect_delivered(link);
    hold(link);
    spawn_a_bare_script(is_old ? old_posix_spawnp : posix_spawnp, is_old);
    expect_delivered(link);

    int threads = thread_count();
    pthread_t ended = start_thread(end_at_once, link);
    AWAIT(thread_count() <= threads);
    CHECK_THAT((is_old ? old_pthread_kill : pthread_kill)(ended, 0), ==,
               is_old || !__GLIBC_PREREQ(2, 34) ? ESRCH : 0);
    finish(link);
#else
    skip("the versions in this test are those of glibc on x86-64");
#endif
}

static void call_a_newer_function(struct link *link)
{
    if (way("closefrom"))
        GLIBC(closefrom)(link->fd);
    else if (way("close_range"))
        MUST(GLIBC(close_range)((unsigned)link->fd, ~0U, 0));
    else if (way("tgkill"))
        MUST(GLIBC(tgkill)(getpid(), getpid(), 0));
    else if (way("pwritev2"))
        CHECK_THAT(write_somehow(link->fd, next_bytes(link, SMALL), SMALL), ==, SMALL);
    else if (way("epoll_pwait2"))
        CHECK_THAT(poll_somehow(link->fd, 1), ==, 0);
    if (way("preadv2")) {
        peer_send(link);
        CHECK_THAT(read_somehow(link->fd, &(char){0}, 1), ==, 1);
    }
    pid_t child = way("_Fork") ? MUST(GLIBC(_Fork)()) : way("execveat") ? MUST(fork()) : -1;
    if (child == 0 && way("execveat"))
        MUST(GLIBC(execveat)(AT_FDCWD, "/bin/true", (char *[]){"true", NULL}, environ, 0));
    if (child == 0)
        _exit(EXIT_SUCCESS);
    if (child > 0)
        expect_success(child);
}

/* A program that looks for such a function finds the hook, and takes it for libc's. */
SCENARIO(a_hook_does_the_job_of_a_function_that_libc_lacks,
         .ways = "closefrom close_range tgkill pwritev2 preadv2 epoll_pwait2 _Fork execveat",
         .profiles = "delay", .faults = true,
         .settings = "FAULT_MISSING=closefrom:close_range:tgkill:pwritev2:preadv2:epoll_pwait2:"
                     "_Fork:execveat:")
{
    if (way("execveat"))
        (void)GLIBC(execveat);
    if (!way("closefrom"))
        skip_on(ON_QEMU, "qemu-user lacks some of these system calls");
    struct link *link = link_holding(0);
    call_a_newer_function(link);
    if (!way("closefrom") && !way("close_range"))
        MUST(close(link->fd));
    expect_end(link);
}

SCENARIO(a_program_started_by_pidfd_spawn_does_not_overtake, .ways = "pidfd_spawn pidfd_spawnp",
         .profiles = WITH_SHIM)
{
    skip_on(ON_MUSL | ON_QEMU, "musl lacks the function, and qemu-user the system call");
    bool by_path = either_way("pidfd_spawn", "pidfd_spawnp");
    __typeof__(posix_spawn) *spawn = dlsym(RTLD_DEFAULT, by_path ? "pidfd_spawn" : "pidfd_spawnp");
    CHECK(spawn);
    struct link *link = link_holding(0);
    char command[64];
    snprintf(command, sizeof command, "printf %.*s >&%d", SMALL, next_bytes(link, SMALL), link->fd);
    int process = -1;
    char *words[] = {"sh", "-c", command, NULL};
    CHECK_THAT(spawn(&process, by_path ? "/bin/sh" : "sh", NULL, NULL, words, environ), ==, 0);
    AWAIT(raw_poll(process, POLLIN) == POLLIN);
    hold(link);
    finish(link);
}
