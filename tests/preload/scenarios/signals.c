/* Signal handlers may write, close, exit or jump away, also when they interrupt the shim. */
#include "../support/all.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAIN,
    HANDLER,
};

static struct link *link_of_handler;
static atomic_int signals_handled;

static void write_a_record(int number)
{
    (void)number;
    int saved_errno = errno;
    put_record(link_of_handler, HANDLER, SMALL);
    errno = saved_errno;
}

/* Language runtimes install handlers so; the shim's sigaction never sees them. */
static void install_by_number(void (*handler)(int))
{
    struct {
        void (*handler)(int);
        unsigned long flags;
        void (*restorer)(void);
        uint64_t mask;
    } action = {0};
    on_signal(SIGALRM, handler, SA_RESTART);
    MUST(RAW(rt_sigaction, SIGALRM, NULL, &action, sizeof action.mask));
    action.handler = handler;
    if (way("SYS_rt_sigaction"))
        MUST(syscall(SYS_rt_sigaction, SIGALRM, &action, NULL, sizeof action.mask));
    else
        MUST(RAW(rt_sigaction, SIGALRM, &action, NULL, sizeof action.mask));
}

static void install_somehow(void (*handler)(int))
{
    static char other_stack[128 << 10];
    if (way("signal") || way("SYS_rt_sigaction") || way("behind_libc"))
        skip_on(ON_TSAN, "ThreadSanitizer puts a handler of its own in the kernel");
    if (way("sigaction")) {
        on_signal(SIGALRM, handler, SA_RESTART);
    } else if (way("signal")) {
        CHECK(signal(SIGALRM, handler) != SIG_ERR);
    } else if (way("SA_NODEFER")) {
        on_signal(SIGALRM, handler, SA_RESTART | SA_NODEFER);
    } else if (way("SA_RESETHAND")) {
        on_signal(SIGALRM, handler, SA_RESTART | (int)SA_RESETHAND);
    } else if (way("SA_ONSTACK")) {
        MUST(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL));
        on_signal(SIGALRM, handler, SA_RESTART | SA_ONSTACK);
    } else if (way("SYS_rt_sigaction") || way("behind_libc")) {
        install_by_number(handler);
    }
}

SCENARIO(a_handler_may_write_at_any_moment, .ways = "sigaction signal SYS_rt_sigaction")
{
    link_of_handler = link_for_records();
    install_somehow(write_a_record);
    put_record(link_of_handler, MAIN, SMALL);
    set_alarm(running_on(ON_QEMU | ON_TSAN) ? 500 : 100);
    while (records_of(HANDLER) < 100 && records_of(MAIN) < 50000)
        put_record(link_of_handler, MAIN, 1);
    set_alarm(0);
    finish_records(link_of_handler);
}

/* SIGALRM comes from beneath the shim, while the socket is locked. */
static void interrupt_next_send(void)
{
    inject("alarm=100,limit=1");
}

/* One installed behind libc may overtake held bytes, but even it must not deadlock. */
SCENARIO(a_handler_may_write_to_the_socket_whose_flush_it_interrupted,
         .ways = "sigaction signal SA_NODEFER SA_RESETHAND SA_ONSTACK SYS_rt_sigaction "
                 "behind_libc",
         .profiles = "delay", .faults = true)
{
    link_of_handler = link_for_records();
    install_somehow(write_a_record);
    put_record(link_of_handler, MAIN, SMALL);
    put_record(link_of_handler, MAIN, SMALL);
    interrupt_next_send();
    put_record(link_of_handler, MAIN, LARGE);
    AWAIT(records_of(HANDLER) == 1);
    CHECK_THAT(injected(), ==, 1);
    put_record(link_of_handler, MAIN, SMALL);
    finish_records(link_of_handler);
}

static sigjmp_buf way_out;

static void leave_somehow(int number)
{
    (void)number;
    if (way("_exit"))
        _exit(EXIT_SUCCESS);
    if (way("siglongjmp"))
        siglongjmp(way_out, 1);
    if (way("close"))
        MUST(close(link_of_handler->fd));
    signals_handled++;
}

static void flush_and_be_interrupted(struct link *link)
{
    link_of_handler = link;
    on_signal(SIGALRM, leave_somehow, 0);
    hold(link);
    if (sigsetjmp(way_out, 1) == 0) {
        interrupt_next_send();
        /* It fails if the handler has closed the socket. */
        (void)setsockopt(link->fd, SOL_SOCKET, SO_PRIORITY, &(int){1}, sizeof(int));
        AWAIT(signals_handled);
    } else {
        hold(link);
    }
}

SCENARIO(a_handler_that_interrupted_a_flush_may_leave, .ways = "_exit siglongjmp close",
         .profiles = "delay", .faults = true)
{
    struct link *link = link_new(0);
    expect_success(start_owner(flush_and_be_interrupted, link));
    expect_end(link);
}

static void hold_in_handler(int number)
{
    (void)number;
    hold(link_of_handler);
    signals_handled++;
}

/* That takes no lock of libc's, which the interrupted code could hold. */
SCENARIO(the_writer_can_be_started_from_a_handler, .ways = "sigaction signal SA_ONSTACK")
{
    skip_on(ON_ASAN | ON_TSAN, "beside a sanitizer the writer is a thread of libc's");
    link_of_handler = link_open(0);
    install_somehow(hold_in_handler);
    MUST(raise(SIGALRM));
    AWAIT(signals_handled);
    flush(link_of_handler);
    expect_delivered(link_of_handler);
    hold(link_of_handler);
    finish(link_of_handler);
}

static void count_signal(int number)
{
    (void)number;
    signals_handled++;
}

static void check_value(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGUSR1 && info->si_value.sival_int == 42 && context);
    signals_handled++;
}

/* Libraries chain to the handler that they replace, so they must get the program's own. */
SCENARIO(the_program_sees_its_own_handlers_and_their_information)
{
    skip_on(ON_TSAN, "ThreadSanitizer puts a handler of its own in the kernel");
    struct link *link = link_holding(0);
    struct sigaction informed = {.sa_sigaction = check_value, .sa_flags = SA_SIGINFO};
    struct sigaction previous;
    on_signal(SIGUSR1, count_signal, SA_RESTART);
    MUST(sigaction(SIGUSR1, &informed, &previous));
    CHECK(previous.sa_handler == count_signal);
    CHECK_THAT(previous.sa_flags & (SA_SIGINFO | SA_RESTART), ==, SA_RESTART);

    MUST(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 42}));
    AWAIT(signals_handled == 1);
    CHECK((void *)signal(SIGUSR1, count_signal) == (void *)check_value);
    CHECK(signal(SIGUSR1, SIG_IGN) == count_signal);
    CHECK_FAILS(sigaction(SIGKILL, &informed, NULL), EINVAL);
    finish(link);
}

/* A wait that the shim splits into a look, a flush and a sleep could swallow the signal. */
SCENARIO(a_signal_during_the_flush_still_interrupts_the_wait,
         .ways = "poll ppoll select pselect epoll_wait epoll_pwait read", .profiles = "patient",
         .faults = true)
{
    skip_on(ON_TSAN, "ThreadSanitizer delays a signal until a call that it knows");
    on_signal(SIGALRM, count_signal, 0);
    struct link *link = link_holding(0);
    interrupt_next_send();
    CHECK_FAILS(way("read") ? read(link->fd, &(char){0}, 1) : poll_somehow(link->fd, PATIENCE_MS),
                EINTR);
    CHECK_THAT(signals_handled, ==, 1);
    finish(link);
}

/* The signal comes as its first part leaves with the held bytes; the rest would block for ever. */
SCENARIO(a_signal_ends_a_large_blocking_write_that_rode_along, .profiles = "delay", .faults = true)
{
    skip_on(ON_TSAN, "ThreadSanitizer delays a signal until a call that it knows");
    on_signal(SIGALRM, count_signal, SA_RESTART);
    struct link *link = link_holding(LINK_NARROW);
    interrupt_next_send();
    ssize_t sent = write(link->fd, upcoming(link), LONGEST);
    CHECK(sent > 0 && sent < LONGEST);
    advance(link, (size_t)sent);
    finish(link);
}

/* With the signal blocked in the program's only thread, the kernel would pick the writer. */
SCENARIO(the_writer_takes_none_of_the_programs_signals)
{
    struct link *link = link_holding(0);
    sigset_t all;
    sigfillset(&all);
    /* Or else a Unix socket would go direct. */
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    MUST(sigprocmask(SIG_BLOCK, &all, NULL));
    const int fatal[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGALRM, SIGPIPE, SIGRTMIN + 1};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        MUST(RAW(kill, getpid(), fatal[i]));
        hold(link);
        CHECK_THAT(sigwaitinfo(&all, NULL), ==, fatal[i]);
    }
    finish(link);
}

SCENARIO(starting_the_writer_leaves_the_signal_mask_as_it_was)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    MUST(sigprocmask(SIG_SETMASK, &mask, NULL));
    struct link *link = link_holding(0);
    MUST(sigprocmask(SIG_SETMASK, NULL, &mask));
    for (int number = 1; number <= SIGSYS; number++)
        CHECK_THAT(sigismember(&mask, number), ==, number == SIGUSR1);
    finish(link);
}

static void count_tenfold(int number)
{
    (void)number;
    signals_handled += 10;
}

/* It needs libkeeper.so, which calls the last two handlers, or one and what it found before. */
SCENARIO(chained_handlers, .profiles = "workload")
{
    struct link *link = link_holding(0);
    on_signal(SIGUSR1, count_signal, 0);
    hold(link);
    MUST(RAW(tkill, raw_thread_id(), SIGUSR1));
    CHECK_THAT(signals_handled, ==, 1);
    on_signal(SIGUSR1, count_tenfold, 0);
    MUST(RAW(tkill, raw_thread_id(), SIGUSR1));
    CHECK_THAT(signals_handled, ==, 12);
    finish(link);
}

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

SCENARIO(holding_goes_on_after_a_handler_jumps_out_of_raise)
{
    skip_on(ON_TSAN, "ThreadSanitizer puts a handler of its own in the kernel");
    struct link *link = link_holding(0);
    on_signal(SIGUSR1, jump_out, 0);
    hold(link);
    if (sigsetjmp(way_out, 1) == 0)
        raise(SIGUSR1);
    expect_delivered(link);
    hold(link);
    finish(link);
}
