/* After a fork two processes have the socket, and each has a copy of the shim's memory. */
#include "../support/all.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t fork_somehow(void)
{
    if (way("fork"))
        return fork();
    skip_on(ON_TSAN, "ThreadSanitizer follows only a plain fork");
    if (way("_Fork"))
        return GLIBC(_Fork)();
    return way("SYS_clone") ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : -1;
}

/* A copied queue would be sent by both; one kept by the parent alone would be overtaken. */
SCENARIO(a_child_neither_repeats_nor_overtakes_held_bytes, .ways = "fork _Fork SYS_clone")
{
    prepare_for_writers_in_children();
    struct link *link = link_holding(0);
    pid_t child = MUST(fork_somehow());
    if (child == 0) {
        put_burst(link);
        _exit(EXIT_SUCCESS);
    }
    expect_success(child);
    hold_shared(link);
    finish(link);
}

/* One of the two processes that take turns. */
struct side {
    int inbox;
    int outbox;
    pid_t other;
};

static bool turns_go_by_signal(void)
{
    return way("kill") || way("sigqueue") || way("SYS_tgkill");
}

static void open_mailbox(int *inbox, int *outbox)
{
    int ends[2];
    if (way("eventfd") || way("eventfd_write"))
        ends[0] = ends[1] = MUST(eventfd(0, 0));
    else if (way("unix_send") || way("unix_sendmsg"))
        MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    else
        MUST(pipe(ends));
    *inbox = ends[0];
    *outbox = ends[1];
}

static void give_turn(const struct side *side)
{
    uint64_t one = 1;
    struct iovec part = {&one, sizeof one};
    if (way("pipe") || way("eventfd"))
        MUST(write(side->outbox, &one, sizeof one));
    else if (way("pipe_writev"))
        MUST(writev(side->outbox, &part, 1));
    else if (way("eventfd_write"))
        MUST(eventfd_write(side->outbox, one));
    else if (way("unix_send"))
        MUST(send(side->outbox, &one, sizeof one, 0));
    else if (way("unix_sendmsg"))
        MUST(sendmsg(side->outbox, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, 0));
    else if (way("kill"))
        MUST(kill(side->other, SIGUSR1));
    else if (way("sigqueue"))
        MUST(sigqueue(side->other, SIGUSR1, (union sigval){0}));
    else if (way("SYS_tgkill"))
        MUST(syscall(SYS_tgkill, side->other, side->other, SIGUSR1));
}

/* Unseen by the shim, so that only giving the turn can have flushed. */
static void await_turn(const struct side *side)
{
    uint64_t bits = UINT64_C(1) << (SIGUSR1 - 1);
    if (turns_go_by_signal())
        MUST(RAW(rt_sigtimedwait, &bits, NULL, NULL, sizeof bits));
    else
        MUST(RAW(read, side->inbox, &bits, sizeof bits));
}

SCENARIO(processes_that_take_turns_keep_their_order,
         .ways = "pipe pipe_writev eventfd eventfd_write unix_send unix_sendmsg kill sigqueue "
                 "SYS_tgkill",
         .tcp_only = true)
{
    prepare_for_writers_in_children();
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    MUST(sigprocmask(SIG_BLOCK, &blocked, NULL));
    struct side parent;
    struct side child = {.other = getpid()};
    open_mailbox(&parent.inbox, &child.outbox);
    open_mailbox(&child.inbox, &parent.outbox);

    struct link *link = link_holding(0);
    parent.other = MUST(fork());
    bool is_parent = parent.other != 0;
    for (int turn = 0; turn < 6; turn++) {
        const struct side *side = is_parent ? &parent : &child;
        if (turn % 2 == is_parent) {
            await_turn(side);
        } else {
            hold(link);
            give_turn(side);
        }
    }
    if (!is_parent)
        exit(EXIT_SUCCESS);
    expect_success(parent.other);
    finish(link);
}

/* Each of these is shut until the parent opens it. */
static struct {
    int pipe[2];
    int locked_file;
    sem_t *semaphore;
    int id; /* of a System V semaphore or message queue */
    const char *line;
} gate;

static bool gate_is_a_file(void)
{
    return way("pwrite") || way("pwritev") || way("SYS_pwrite64");
}

static void write_once_the_gate_opens(struct link *link)
{
    struct sembuf take = {.sem_op = -1};
    long message[2];
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", gate.locked_file);
    MUST(close(gate.pipe[1]));
    if (way("sem_post"))
        MUST(sem_wait(gate.semaphore));
    else if (way("unlock_a_file"))
        MUST(lockf(gate.locked_file, F_LOCK, 0));
    else if (way("flock") || way("SYS_flock"))
        MUST(RAW(flock, MUST(open(path, O_RDONLY)), LOCK_SH));
    else if (way("semop") || way("SYS_semop"))
        MUST(RAW(semop, gate.id, &take, 1));
    else if (way("msgsnd") || way("SYS_msgsnd"))
        MUST(RAW(msgrcv, gate.id, message, 1, 0, 0));
    else if (gate_is_a_file())
        AWAIT(RAW(pread64, gate.locked_file, message, 1, 0) == 1);
    else
        MUST(RAW(read, gate.pipe[0], &(char){0}, 1));
    put_burst(link);
}

static void print_somehow(FILE *stream)
{
    if (way("fflush"))
        CHECK(fputc('x', stream) == 'x' && fflush(stream) == 0);
    else if (way("dprintf"))
        MUST(dprintf(gate.pipe[1], "x"));
    else if (way("fprintf") || way("unbuffered"))
        MUST(fprintf(stream, "%d\n", 1));
    else if (way("fputs"))
        MUST(fputs(gate.line, stream));
    else if (way("fwrite"))
        CHECK_THAT(fwrite(gate.line, 1, 3, stream), ==, 3);
    else if (way("putc"))
        MUST(putc('\n', stream));
    else if (way("printf"))
        MUST(printf("%d\n", 1));
    else if (way("puts"))
        MUST(puts(gate.line));
}

static void open_the_gate(void)
{
    struct sembuf give = {.sem_op = 1};
    long message[2] = {1};
    struct iovec part = {message, 1};
    if (way("close_a_pipe"))
        MUST(close(gate.pipe[1]));
    else if (way("vmsplice"))
        MUST(vmsplice(gate.pipe[1], &part, 1, 0));
    else if (way("sem_post"))
        MUST(sem_post(gate.semaphore));
    else if (way("unlock_a_file"))
        MUST(lockf(gate.locked_file, F_ULOCK, 0));
    else if (way("flock") || way("SYS_flock"))
        MUST(way("flock") ? flock(gate.locked_file, LOCK_UN)
                          : syscall(SYS_flock, gate.locked_file, LOCK_UN));
    else if (way("semop") || way("SYS_semop"))
        MUST(way("semop") ? semop(gate.id, &give, 1) : syscall(SYS_semop, gate.id, &give, 1));
    else if (way("msgsnd") || way("SYS_msgsnd"))
        MUST(way("msgsnd") ? msgsnd(gate.id, message, 1, 0)
                           : syscall(SYS_msgsnd, gate.id, message, 1, 0));
    else if (gate_is_a_file())
        MUST(way("pwrite")    ? pwrite(gate.locked_file, "x", 1, 0)
             : way("pwritev") ? pwritev(gate.locked_file, &part, 1, 0)
                              : syscall(SYS_pwrite64, gate.locked_file, "x", 1, 0));
}

SCENARIO(other_ways_to_tell_a_child_to_go_ahead_keep_the_order,
         .ways = "close_a_pipe vmsplice sem_post unlock_a_file flock SYS_flock semop SYS_semop "
                 "msgsnd SYS_msgsnd pwrite pwritev SYS_pwrite64 fflush dprintf fprintf unbuffered "
                 "fputs fwrite putc printf puts",
         .tcp_only = true)
{
    MUST(pipe(gate.pipe));
    FILE *stream = way("printf") || way("puts") ? stdout : fdopen(gate.pipe[1], "w");
    CHECK(stream && dup2(gate.pipe[1], fileno(stream)) >= 0);
    setvbuf(stream, NULL, way("fflush") ? _IOFBF : way("unbuffered") ? _IONBF : _IOLBF, BUFSIZ);
    gate.line = "go\n";
    gate.semaphore = shared_memory(sizeof *gate.semaphore);
    MUST(sem_init(gate.semaphore, true, 0));
    gate.locked_file = MUST(RAW(memfd_create, "lock", 0));
    MUST(lockf(gate.locked_file, F_LOCK, 0));
    MUST(flock(gate.locked_file, LOCK_EX));
    bool has_semaphore = way("semop") || way("SYS_semop");
    bool has_queue = way("msgsnd") || way("SYS_msgsnd");
    gate.id = MUST(has_semaphore ? semget(IPC_PRIVATE, 1, 0600)
                   : has_queue   ? msgget(IPC_PRIVATE, 0600)
                                 : 0);

    struct link *link = link_open(0);
    pid_t child = start_child(write_once_the_gate_opens, link);
    hold(link);
    print_somehow(stream);
    open_the_gate();
    int status = status_of(child);
    MUST(has_semaphore ? semctl(gate.id, 0, IPC_RMID)
         : has_queue   ? msgctl(gate.id, IPC_RMID, NULL)
                       : 0);
    CHECK_THAT(status, ==, 0);
    finish(link);
}

static void await_the_parents_bytes(struct link *link)
{
    AWAIT(link->was_held || (!shim_is_loaded() && link->writes == BURST));
    expect_delivered(link);
}

SCENARIO(a_shared_socket_is_flushed_before_waiting_for_a_child,
         .ways = "wait waitpid waitid wait3 wait4", .tcp_only = true)
{
    struct link *link = link_open(0);
    pid_t child = start_child(await_the_parents_bytes, link);
    hold(link);
    int status = -1;
    siginfo_t info;
    if (way("wait"))
        MUST(wait(&status));
    else if (way("waitpid"))
        MUST(waitpid(child, &status, 0));
    else if (way("wait3"))
        MUST(wait3(&status, 0, NULL));
    else if (way("wait4"))
        MUST(wait4(child, &status, 0, NULL));
    else if (way("waitid") && waitid(P_PID, (id_t)child, &info, WEXITED) == 0)
        status = info.si_status;
    CHECK_THAT(status, ==, 0);
    finish(link);
}

static void run_somehow(char *command)
{
    char *arguments[] = {"sh", "-c", command, NULL};
    pid_t child = 0;
    if (way("system")) {
        CHECK_THAT(system(command), ==, 0);
    } else if (way("popen")) {
        FILE *output = popen(command, "r");
        CHECK(output);
        CHECK_THAT(pclose(output), ==, 0);
    } else if (way("posix_spawn")) {
        CHECK_THAT(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ), ==, 0);
    } else if (way("posix_spawnp")) {
        CHECK_THAT(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ), ==, 0);
    } else if (way("vfork")) {
        child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): under test
        if (child == 0) {
            execv("/bin/sh", arguments);
            _exit(EXIT_FAILURE);
        }
    }
    if (child)
        expect_success(child);
}

/* None of these runs a fork handler. */
SCENARIO(a_spawned_program_does_not_overtake_and_coalescing_goes_on,
         .ways = "system popen posix_spawn posix_spawnp vfork")
{
    struct link *link = link_open(0);
    for (int round = 0; round < 2; round++) {
        (round ? hold_shared : hold)(link);
        char command[64];
        snprintf(command, sizeof command, "printf %.*s >&%d", SMALL, next_bytes(link, SMALL),
                 link->fd);
        run_somehow(command);
    }
    hold_shared(link);
    finish(link);
}

static void serve_one_connection(struct link *link)
{
    for (int request = 0; request < 3; request++) {
        take_request(link);
        hold(link);
    }
    MUST(close(link->fd));
}

SCENARIO(a_child_for_each_connection_coalesces)
{
    for (int connection = 0; connection < 3; connection++) {
        struct link *link = link_open(0);
        pid_t child = start_child(serve_one_connection, link);
        MUST(close(link->fd));
        expect_success(child);
        expect_end(link);
    }
}

static atomic_bool forks_are_over;

static void write_until_forks_are_over(struct link *link)
{
    hold(link);
    while (!forks_are_over) {
        put_burst(link);
        undelivered(link);
    }
}

static void close_it(struct link *link)
{
    MUST(close(link->fd));
}

/* The child has no such thread, so a lock that it held at the fork would be held for ever. */
SCENARIO(a_fork_while_another_thread_writes_leaves_no_lock_behind, .tcp_only = true)
{
    struct link *link = link_open(0);
    pthread_t thread = start_thread(write_until_forks_are_over, link);
    AWAIT(link->writes > BURST);
    for (int i = 0; i < 8; i++)
        expect_success(start_child(close_it, link));
    forks_are_over = true;
    join(thread);
    finish(link);
}

static struct link *handlers_link;

static void write_in_fork_handler(void)
{
    put_burst(handlers_link);
}

/* The program's prepare handler runs inside fork, perhaps after the shim has flushed. */
SCENARIO(writes_of_the_programs_fork_handler_are_not_overtaken)
{
    prepare_for_writers_in_children();
    handlers_link = link_holding(0);
    CHECK_THAT(pthread_atfork(write_in_fork_handler, NULL, NULL), ==, 0);
    expect_success(start_child(put_burst, handlers_link));
    finish(handlers_link);
}

/* What Python's subprocess does between vfork and exec. */
static int tidy_up_and_exec(void *descriptor)
{
    static char *const arguments[] = {"true", NULL};
    int fd = *(int *)descriptor;
    if (way("close") || way("clone"))
        close(fd);
    else if (way("dup2_over_it"))
        dup2(STDIN_FILENO, fd);
    else if (way("dup2_from_it"))
        dup2(fd, STDIN_FILENO);
    else if (way("close_range"))
        syscall(SYS_close_range, 3, ~0U, 0);
    execv("/bin/true", arguments);
    _exit(EXIT_FAILURE);
}

/* The hooks run in the parent's memory, and would make it forget or demote its own socket. */
SCENARIO(a_vfork_child_leaves_the_parents_sockets_alone,
         .ways = "close dup2_over_it dup2_from_it close_range clone")
{
    static _Alignas(16) char stack[256 << 10];
    struct link *link = link_holding(0);
    pid_t child;
    if (way("clone")) {
        skip_on(ON_ASAN | ON_TSAN, "the sanitizers do not follow clone");
        child = clone(tidy_up_and_exec, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD,
                      &link->fd);
    } else {
        child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): under test
        if (child == 0)
            tidy_up_and_exec(&link->fd); // NOLINT(clang-analyzer-unix.Vfork)
    }
    expect_success(MUST(child));
    expect_delivered(link);
    hold_shared(link);
    finish(link);
}

static void ignore(int number)
{
    (void)number;
}

static volatile sig_atomic_t parent_was_signalled;

static void note_signal(int number)
{
    (void)number;
    parent_was_signalled = true;
}

/* The child has its own table of handlers in the kernel, but shares the shim's. */
SCENARIO(a_vfork_child_leaves_the_parents_signal_handlers_alone)
{
    skip_on(ON_TSAN, "ThreadSanitizer puts a handler of its own in the kernel");
    struct link *link = link_holding(0);
    on_signal(SIGUSR1, note_signal, 0);
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): under test
    if (child == 0) {
        on_signal(SIGUSR1, ignore, 0); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(EXIT_SUCCESS);
    }
    expect_success(child);
    MUST(raise(SIGUSR1));
    CHECK(parent_was_signalled);
    finish(link);
}

/* The shim defers a signal by blocking it, and a child would keep that mask across exec. */
SCENARIO(a_vfork_child_starts_with_no_signal_blocked, .profiles = "delay")
{
    skip_on(ON_ASAN | ON_TSAN | ON_QEMU, "it needs many quick vforks");
    struct link *link = link_holding(0);
    on_signal(SIGALRM, ignore, SA_RESTART);
    set_alarm(50);
    for (int i = 0; i < 1000; i++) {
        pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): under test
        if (child == 0) {
            uint64_t blocked = 0; // NOLINT(clang-analyzer-unix.Vfork)
            RAW(rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
            raw_exit(blocked != 0);
        }
        expect_success(child);
    }
    set_alarm(0);
    finish(link);
}

/* Its close takes the socket from the parent too, and none of the parent's hooks runs. */
SCENARIO(a_child_that_shares_the_descriptor_table_loses_nothing, .retires = "*")
{
    skip_on(ON_ASAN | ON_TSAN | ON_QEMU, "the sanitizer or emulator cannot follow such a clone");
    MUST(pipe(gate.pipe));
    struct link *link = link_holding(0);
    pid_t child = MUST(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
    if (child == 0) {
        MUST(RAW(read, gate.pipe[0], &(char){0}, 1));
        _exit(close(link->fd));
    }
    put_burst(link);
    MUST(RAW(write, gate.pipe[1], "x", 1));
    expect_success(child);
    expect_end(link);
}
