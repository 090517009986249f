/* The kernel still sends what a dead process wrote, so the shim must flush before it dies. */
#include "../support/all.h"

#include <assert.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void hold_and_exit(struct link *link)
{
    hold(link);
    if (way("exit"))
        exit(EXIT_SUCCESS);
    if (way("_exit"))
        _exit(EXIT_SUCCESS);
    if (way("_Exit"))
        _Exit(EXIT_SUCCESS);
    if (way("quick_exit"))
        quick_exit(EXIT_SUCCESS);
    if (way("SYS_exit_group"))
        syscall(SYS_exit_group, EXIT_SUCCESS);
    /* It calls exit inside libc. */
    if (way("errx") && close(STDERR_FILENO) == 0)
        errx(EXIT_SUCCESS, "done");
    FAIL("still alive");
}

SCENARIO(every_way_to_exit_flushes, .ways = "exit _exit _Exit quick_exit SYS_exit_group errx")
{
    struct link *link = link_new(0);
    expect_success(start_owner(hold_and_exit, link));
    expect_end(link);
}

static void raise_it_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void hold_and_die(struct link *link)
{
    MUST(setpgid(0, 0));
    /* Both assert and the emulator would speak of the death. */
    MUST(dup2(MUST(open("/dev/null", O_WRONLY)), STDERR_FILENO));
    if (way("raise_in_handler"))
        on_signal(SIGTERM, raise_it_again, 0);
    hold(link);
    if (way("abort"))
        abort();
    else if (way("assert"))
        assert(!link);
    else if (way("raise"))
        raise(SIGTERM);
    else if (way("raise_in_handler"))
        RAW(kill, getpid(), SIGTERM);
    else if (way("kill"))
        kill(getpid(), SIGKILL);
    else if (way("kill_own_group"))
        kill(0, SIGTERM);
    else if (way("killpg"))
        killpg(getpgrp(), SIGTERM);
    else if (way("pthread_kill"))
        pthread_kill(pthread_self(), SIGHUP);
    else if (way("tgkill"))
        GLIBC(tgkill)(getpid(), getpid(), SIGTERM);
    else if (way("sigqueue"))
        sigqueue(getpid(), SIGTERM, (union sigval){0});
    else if (way("SYS_kill"))
        syscall(SYS_kill, getpid(), SIGTERM);
    sleep(PATIENCE_MS / 1000);
}

SCENARIO(a_fatal_signal_to_oneself_flushes,
         .ways = "abort assert raise raise_in_handler kill kill_own_group killpg pthread_kill "
                 "tgkill sigqueue SYS_kill")
{
    if (way("tgkill"))
        (void)GLIBC(tgkill);
    struct link *link = link_new(0);
    CHECK(WIFSIGNALED(status_of(start_owner(hold_and_die, link))));
    expect_end(link);
}

/* Each form must also pass on its arguments and its environment. */
static void hold_and_exec(struct link *link)
{
    static char script[] = "printf %s $TEXT >&$0";
    char number[16];
    char variable[32];
    hold(link);
    snprintf(number, sizeof number, "%d", link->fd);
    snprintf(variable, sizeof variable, "TEXT=%.*s", SMALL, next_bytes(link, SMALL));
    char *arguments[] = {"sh", "-c", script, number, NULL};
    char *variables[] = {variable, NULL};

    if (way("execve"))
        execve("/bin/sh", arguments, variables);
    else if (way("execvpe"))
        execvpe("sh", arguments, variables);
    else if (way("execle"))
        execle("/bin/sh", "sh", "-c", script, number, NULL, variables);
    else if (way("fexecve"))
        fexecve(MUST(open("/bin/sh", O_RDONLY)), arguments, variables);
    else if (way("execveat"))
        execveat(AT_FDCWD, "/bin/sh", arguments, variables, 0);
    else if (way("SYS_execve"))
        syscall(SYS_execve, "/bin/sh", arguments, variables);
    MUST(putenv(variable));
    if (way("execv"))
        execv("/bin/sh", arguments);
    else if (way("execvp"))
        execvp("sh", arguments);
    else if (way("execl"))
        execl("/bin/sh", "sh", "-c", script, number, NULL);
    else if (way("execlp"))
        execlp("sh", "sh", "-c", script, number, NULL);
    FAIL("exec failed");
}

SCENARIO(every_exec_flushes,
         .ways = "execve execv execvp execvpe execl execlp execle fexecve execveat SYS_execve")
{
    if (way("execveat")) {
        skip_on(ON_QEMU, "qemu-user lacks this system call");
        (void)GLIBC(execveat);
    }
    struct link *link = link_new(0);
    expect_success(start_owner(hold_and_exec, link));
    expect_end(link);
}

SCENARIO(coalescing_goes_on_after_a_failed_exec)
{
    struct link *link = link_holding(0);
    CHECK_FAILS(execl("/no/such/program", "program", NULL), ENOENT);
    hold(link);
    finish(link);
}

static void hold_and_daemonise(struct link *link)
{
    hold(link);
    MUST(daemon(true, true));
    hold_shared(link);
    /* The daemon has a writer of its own, or this would never arrive. */
    if (!shim_is_in(MODE_DELAY) && !shim_is_in(MODE_CORK))
        expect_delivered(link);
}

/* Inside daemon the parent leaves by an _exit that no hook sees. */
SCENARIO(daemon_flushes_and_the_daemon_coalesces)
{
    prepare_for_writers_in_children();
    struct link *link = link_new(0);
    expect_success(start_owner(hold_and_daemonise, link));
    /* The peer is the daemon's to read until it has gone. */
    AWAIT(raw_poll(link->peer, POLLRDHUP));
    expect_end(link);
}

static struct link *link_at_exit;

static void say_goodbye(void)
{
    put_burst(link_at_exit);
}

static void exit_with_a_goodbye(struct link *link)
{
    link_at_exit = link;
    CHECK(atexit(say_goodbye) == 0 && at_quick_exit(say_goodbye) == 0);
    hold_and_exit(link);
}

/* They run after a hook of exit would have flushed. */
SCENARIO(writes_of_exit_handlers_arrive, .ways = "exit quick_exit")
{
    struct link *link = link_new(0);
    expect_success(start_owner(exit_with_a_goodbye, link));
    expect_end(link);
}

static void hold_and_sleep(struct link *link)
{
    hold(link);
    for (;;)
        raw_sleep_ms(PATIENCE_MS);
}

static void exit_while_another_thread_holds(struct link *link)
{
    start_thread(hold_and_sleep, link);
    AWAIT(link->was_held || (!shim_is_loaded() && undelivered(link) == 0 && link->writes == BURST));
}

SCENARIO(exit_flushes_what_other_threads_hold)
{
    struct link *link = link_new(0);
    expect_success(start_owner(exit_while_another_thread_holds, link));
    expect_end(link);
}

static void hold_and_be_killed(struct link *link)
{
    hold(link);
    RAW(kill, getpid(), SIGKILL);
}

SCENARIO(corked_bytes_survive_sigkill, .profiles = "plain cork")
{
    struct link *link = link_new(0);
    CHECK_THAT(status_of(start_owner(hold_and_be_killed, link)), ==, SIGKILL);
    expect_end(link);
}

/* The stated limit, and the proof that the scenarios above need the flush that they test. */
SCENARIO(queued_bytes_do_not_survive_sigkill, .profiles = "delay")
{
    struct link *link = link_new(0);
    CHECK_THAT(status_of(start_owner(hold_and_be_killed, link)), ==, SIGKILL);
    AWAIT(raw_poll(link->peer, POLLRDHUP));
    CHECK_THAT(undelivered(link), ==, link->written);
}
