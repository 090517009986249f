/* Before any other output, the kernel has every queued byte, and the batch may continue there. */
#include "../support/all.h"

#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#define LONG_WINDOW .profiles = "patient delay", .tcp_only = true
#define NOWHERE "/nonexistent/name"

static int file;
static int pair[2];
static FILE *stream;
static sem_t semaphore;

static void prepare_outputs(void)
{
    file = MUST(memfd_create("output", 0));
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    stream = fopen("/dev/null", "w");
    CHECK(stream);
    if (!way("fputws"))
        CHECK(fputs("so that it has a buffer", stream) >= 0);
    MUST(sem_init(&semaphore, way("shared_semaphore"), 0));
    if (way("warnx")) {
        skip_on(ON_MUSL, "with musl, a hook would take the place of a library's own warnx");
        MUST(dup2(file, STDERR_FILENO));
    }
}

static void log_a_line(struct link *link)
{
    (void)link;
    CHECK_THAT(write(file, "\n", 1), ==, 1);
}

/* It does not matter whether a call on a name succeeds. */
static void make_output(void)
{
    static const char long_text[3 * BUFSIZ];
    if (way("write"))
        log_a_line(NULL);
    else if (way("pwrite"))
        MUST(pwrite(file, "\n", 1, 0));
    else if (way("unix"))
        MUST(send(pair[0], "\n", 1, 0));
    else if (way("close"))
        MUST(close(pair[0]));
    else if (way("fsync"))
        MUST(fsync(file));
    else if (way("SYS_fdatasync"))
        MUST(syscall(SYS_fdatasync, file));
    else if (way("ftruncate"))
        MUST(ftruncate(file, 1));
    else if (way("flock"))
        MUST(flock(file, LOCK_UN));
    else if (way("rename"))
        CHECK_FAILS(rename(NOWHERE, NOWHERE), ENOENT);
    else if (way("unlink"))
        CHECK_FAILS(unlink(NOWHERE), ENOENT);
    else if (way("mkdir"))
        CHECK_FAILS(mkdir(NOWHERE, 0700), ENOENT);
    else if (way("create"))
        CHECK_FAILS(open(NOWHERE, O_WRONLY | O_CREAT, 0600), ENOENT);
    else if (way("fflush"))
        MUST(fflush(stream));
    else if (way("full_buffer"))
        CHECK_THAT(fwrite(long_text, sizeof long_text, 1, stream), ==, 1);
    else if (way("fprintf"))
        MUST(fprintf(stream, "%*d\n", 3 * BUFSIZ, 1));
    else if (way("fputws"))
        MUST(fputws(L"\n", stream));
    else if (way("warnx"))
        warnx("a warning");
    else if (way("shared_semaphore"))
        MUST(sem_post(&semaphore));
    else if (way("signal"))
        MUST(kill(getppid(), SIGWINCH));
    else if (way("another_thread"))
        join(start_thread(log_a_line, NULL));
}

SCENARIO(other_output_moves_the_batch_to_the_kernel, .profiles = "delay", .tcp_only = true,
         .ways = "write pwrite unix close fsync SYS_fdatasync ftruncate flock rename unlink mkdir "
                 "create fflush full_buffer fprintf fputws warnx shared_semaphore signal "
                 "another_thread")
{
    prepare_outputs();
    struct link *link = link_holding(0);
    CHECK_THAT(queued(link), ==, BURST * SMALL);
    make_output();
    CHECK_THAT(queued(link), ==, 0);
    /* The emulator does not tell whether the peer has sent, so there the batch leaves. */
    if (!running_on(ON_QEMU)) {
        put_burst(link);
        CHECK(held_in_kernel() == BURST && FLUSHES(BARRIER) == 0);
    }
    finish(link);
}

SCENARIO(a_batch_that_continues_in_the_kernel_takes_lists_and_keeps_its_limit, .profiles = "delay",
         .tcp_only = true, .settings = "WRITEFOLD_BATCH_WRITES=32")
{
    skip_on(ON_QEMU, "the emulator does not tell whether the peer has sent");
    prepare_outputs();
    struct link *link = link_holding(0);
    log_a_line(link);
    char *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int writes = BURST; writes < 32; writes++) {
        CHECK_THAT(held_in_kernel(), ==, writes - BURST);
        char *bytes = (char *)next_bytes(link, SMALL);
        CHECK_THAT(writev(link->fd, (struct iovec[]){{bytes, 2}, {bytes + 2, SMALL - 2}}, 2), ==,
                   SMALL);
    }
    expect_delivered(link);
    CHECK_THAT(FLUSHES(BATCH), ==, 1);

    hold(link);
    log_a_line(link);
    if (!running_on(ON_ASAN | ON_TSAN))
        CHECK_FAILS(writev(link->fd, (struct iovec[]){{unreadable, 2}, {unreadable, 2}}, 2),
                    EFAULT);
    finish(link);
}

SCENARIO(a_first_reply_leaves_before_other_output, .profiles = "patient", .tcp_only = true)
{
    prepare_outputs();
    finish(link_holding(0));
    struct link *link = link_open(0);
    take_request(link);
    hold(link);
    log_a_line(link);
    expect_delivered(link);
    finish(link);
}

static void flush_into_a_full_pipe(struct link *link)
{
    (void)link;
    static const char more_than_fits[1 << 17];
    int ends[2];
    MUST(pipe(ends));
    file = ends[0];
    FILE *full = fdopen(ends[1], "w");
    MUST(sem_post(&semaphore));
    CHECK(full && fwrite(more_than_fits, sizeof more_than_fits, 1, full) == 1);
    MUST(fclose(full));
}

/* Were it the same stream, that call could write out the line. */
SCENARIO(a_buffered_print_is_output_while_another_thread_prints, LONG_WINDOW)
{
    prepare_outputs();
    struct link *link = link_holding(0);
    CHECK(fputs("a line", stream) >= 0 && queued(link));
    pthread_t thread = start_thread(flush_into_a_full_pipe, link);
    MUST(sem_wait(&semaphore));
    CHECK_THAT(poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, PATIENCE_MS), ==, 1);
    flush(link);
    hold_in_queue(link);
    CHECK(fputs("a line", stream) >= 0 && !queued(link));

    for (char bytes[BUFSIZ]; MUST(read(file, bytes, sizeof bytes));)
        continue;
    join(thread);
    flush(link);
    hold_in_queue(link);
    CHECK(fputs("a line", stream) >= 0 && queued(link));
    finish(link);
}

SCENARIO(what_has_no_effect_outside_the_process_leaves_the_queue_alone, LONG_WINDOW,
         .ways = "eventfd connection read_only_file buffered private_semaphore switched_off")
{
    prepare_outputs();
    int wakeup = MUST(eventfd(0, 0));
    struct link *other = link_open(0);
    if (way("switched_off"))
        shim_set(SETTING_OUTPUT_FLUSH, "0");
    struct link *link = link_holding(0);
    if (way("eventfd"))
        MUST(write(wakeup, &(uint64_t){1}, sizeof(uint64_t)));
    else if (way("connection"))
        put(other, LARGE), finish(other);
    else if (way("read_only_file"))
        MUST(close(MUST(open("/dev/null", O_RDONLY))));
    else if (way("buffered"))
        CHECK(fputs("a line\n", stream) >= 0 && fprintf(stream, "line %d\n", 2) > 0);
    else if (way("private_semaphore"))
        MUST(sem_post(&semaphore));
    else
        log_a_line(link);
    CHECK_THAT(queued(link), ==, BURST * SMALL);
    finish(link);
}

/* Until peers have been seen to wait for their replies, each output ends a reply's batch. */
static void show_that_peers_wait(void)
{
    earn_a_writer();
    struct link *link = link_open(0);
    take_request(link);
    long flushes;
    AWAIT((flushes = FLUSHES(BARRIER), put(link, SMALL), log_a_line(link),
           FLUSHES(BARRIER) == flushes));
    CHECK_THAT(flushes, >, BURST);
    finish(link);
}

SCENARIO(a_batch_that_a_kill_would_discard_leaves_at_other_output, .profiles = "patient cork",
         .tcp_only = true,
         .ways = "unread_input recent_input input_during_a_reply read_during_a_reply linger")
{
    prepare_outputs();
    show_that_peers_wait();
    struct link *link = link_holding(0);
    flush(link);
    if (way("linger")) {
        MUST(setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                        sizeof(struct linger)));
    } else if (way("recent_input")) {
        /* The read is unseen, so what follows is no reply. */
        peer_send(link);
        MUST(RAW(read, link->fd, &(char){0}, 1));
    } else if (way("input_during_a_reply") || way("read_during_a_reply")) {
        take_request(link);
        put(link, SMALL);
        log_a_line(link);
    }
    long flushes = FLUSHES(BARRIER);
    if (way("unread_input") || way("input_during_a_reply"))
        peer_send(link);
    else if (way("read_during_a_reply"))
        take_request(link);
    put(link, SMALL);
    put(link, SMALL);
    log_a_line(link);
    CHECK_THAT(FLUSHES(BARRIER), ==, flushes + 1);
    expect_delivered(link);
}

/* As a server that logs each of the requests that a client has pipelined. */
SCENARIO(replies_with_a_log_line_each_share_a_packet, .profiles = "patient", .tcp_only = true)
{
    prepare_outputs();
    show_that_peers_wait();
    long flushes = FLUSHES(BARRIER);
    struct link *link = link_open(0);
    take_request(link);
    for (int i = 0; i < BURST; i++) {
        put(link, SMALL);
        log_a_line(link);
        CHECK_THAT(queued(link), ==, 0);
    }
    /* Only the connection's very first reply is taken to be complete. */
    CHECK_THAT(FLUSHES(BARRIER), ==, flushes + 1);
    MUST(poll(NULL, 0, 0));
    CHECK_THAT(FLUSHES(REPLY), ==, 1);
    link->was_held = true;
    finish(link);
}

SCENARIO(a_unix_socket_or_a_datagram_leaves_at_other_output, .profiles = "patient",
         .settings = "WRITEFOLD_PROTOCOLS=all")
{
    prepare_outputs();
    struct link *link = link_holding(LINK_UNIX);
    struct flow *flow = flow_holding(0);
    CHECK_THAT(undelivered(link), ==, BURST * SMALL);
    log_a_line(link);
    CHECK(undelivered(link) == 0 && unreceived(flow) == 0);
}

/* Such a hook is written in assembly, and must keep every register that can carry an argument. */
SCENARIO(a_print_that_flushes_keeps_its_arguments, LONG_WINDOW)
{
    int ends[2];
    char text[64] = "";
    MUST(pipe(ends));
    struct link *link = link_holding(0);
    MUST(dprintf(ends[1], "%d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g", 1, 2, 3, 4, 5, 6, 7,
                 1., 2., 3., 4., 5., 6., 7., 8., 9.));
    CHECK_THAT(queued(link), ==, 0);
    MUST(read(ends[0], text, sizeof text - 1));
    CHECK(strcmp(text, "1 2 3 4 5 6 7 1 2 3 4 5 6 7 8 9") == 0);
    finish(link);
}
