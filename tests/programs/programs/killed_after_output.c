/*
 * A worker sends records, lets its host know in some way, and is killed at once. Its collector must
 * still get every record. The worker plays the collector too, so that each step has its moment.
 */
#include "../support/program.h"

#include <err.h>
#include <pthread.h>
#include <pty.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <wchar.h>

#define FUTEX_WAKE_SHARED 1

static struct link *connection;
static int file, pipe_ends[2], unix_ends[2], terminal[2], udp;
static FILE *stream;
static char stream_buffer[128];
static sem_t *semaphore;

static void open_outputs(void)
{
    file = MUST(open("offset", O_RDWR | O_CREAT, 0600));
    MUST(flock(file, LOCK_EX));
    MUST(close(MUST(creat("draft", 0600))));
    MUST(pipe(pipe_ends));
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, unix_ends));
    if (told("terminal"))
        MUST(openpty(&terminal[0], &terminal[1], NULL, NULL, NULL));
    udp = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    loopback_connect(udp, AF_INET, loopback_take_port(udp, AF_INET));
    CHECK((stream = fopen("log", "w")));
    setvbuf(stream, stream_buffer, told("line_buffered") ? _IOLBF : _IOFBF, sizeof stream_buffer);
    semaphore = map_pages(sizeof *semaphore, PROT_READ | PROT_WRITE);
    MUST(sem_init(semaphore, 1, 0));
}

static void tell_another_process(void)
{
    if (told("pipe"))
        MUST(write(pipe_ends[1], "done", 4));
    if (told("closed_pipe"))
        MUST(close(pipe_ends[1]));
    if (told("unix_socket"))
        MUST(send(unix_ends[0], "done", 4, 0));
    if (told("udp_socket"))
        MUST(send(udp, "done", 4, 0));
    if (told("terminal"))
        MUST(write(terminal[1], "done", 4));
    if (told("signal"))
        MUST(kill(getppid(), SIGUSR1));
    if (told("semaphore"))
        MUST(sem_post(semaphore));
    if (told("futex"))
        MUST(syscall(SYS_futex, semaphore, FUTEX_WAKE_SHARED, 1));
    if (told("file_lock"))
        MUST(flock(file, LOCK_UN));
}

static void change_a_file(void)
{
    if (told("write"))
        MUST(write(file, "done", 4));
    if (told("pwrite"))
        MUST(pwrite(file, "done", 4, 0));
    if (told("writev"))
        MUST(writev(file, &(struct iovec){"done", 4}, 1));
    if (told("ftruncate"))
        MUST(ftruncate(file, 0));
    if (told("fsync"))
        MUST(fsync(file));
    if (told("create"))
        MUST(open("marker", O_WRONLY | O_CREAT | O_TRUNC, 0600));
    if (told("rename"))
        MUST(rename("draft", "final"));
    if (told("unlink"))
        MUST(unlink("draft"));
    if (told("mkdir"))
        CHECK(mkdir("folder", 0700) == 0 || errno == EEXIST);
}

static void print(void)
{
    if (told("fflush"))
        CHECK(fputs("done", stream) >= 0 && fflush(stream) == 0);
    if (told("fclose"))
        CHECK(fputs("done", stream) >= 0 && fclose(stream) == 0);
    if (told("line_buffered"))
        MUST(fprintf(stream, "%s\n", "done"));
    if (told("fprintf_overflow"))
        MUST(fprintf(stream, "%*d", 3 * (int)sizeof stream_buffer, 1));
    for (size_t i = 0; told("putc_overflow") && i < 3 * sizeof stream_buffer; i++)
        MUST(putc_unlocked('.', stream));
    if (told("dprintf"))
        MUST(dprintf(file, "%s", "done"));
    if (told("perror"))
        perror("done");
    if (told("warnx"))
        warnx("done");
    if (told("psignal"))
        psignal(SIGUSR1, "done");
    if (told("fwprintf"))
        MUST(fwprintf(stderr, L"done\n"));
}

static void acknowledge(void)
{
    CHECK_THAT(RAW(write, connection->far, "+", 1), ==, 1);
    for (double deadline = deadline_from_now(); !(raw_poll(connection->near, POLLIN) & POLLIN);)
        check_deadline(deadline, "the acknowledgement has not arrived");
}

static void output(void)
{
    tell_another_process();
    change_a_file();
    print();
}

static void *output_and_die(void *unused)
{
    output();
    /* Input that is unread at the kill makes the kernel reset the connection. */
    if (told("acknowledges"))
        acknowledge();
    /* No hook sees this, as none sees the OOM killer. */
    RAW(kill, getpid(), SIGKILL);
    return unused;
}

static void work(int round)
{
    open_outputs();
    link_connect(connection);
    if (told("linger_0"))
        MUST(setsockopt(connection->near, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                        sizeof(struct linger)));
    if (told("leaves_input"))
        acknowledge();
    link_hold(connection, IN_QUEUE);
    if (told("acknowledges")) {
        acknowledge();
        CHECK_THAT(read(connection->near, &(char){0}, 1), ==, 1);
        /* The records that follow it look like a reply, until the worker sleeps. */
        link_write(connection, 1);
        if (told("then_sleeps"))
            usleep(1);
        link_hold(connection, IN_QUEUE);
    }
    /* A shipper saves its offset after each record, so the last one follows an earlier output. */
    for (int i = 0; told("repeatedly") && i < round; i++) {
        output();
        link_write(connection, 1);
    }
    if (told("other_thread")) {
        pthread_t thread;
        CHECK_THAT(pthread_create(&thread, NULL, output_and_die, NULL), ==, 0);
        for (;;)
            raw_sleep_ms(1000);
    }
    output_and_die(NULL);
}

void program(void)
{
    signal(SIGUSR1, SIG_IGN);
    /* Some acknowledgements make the kernel send what is corked, which hides a loss. */
    int rounds = told("acknowledges") ? 4 * ROUNDS : ROUNDS;
    for (int round = 0; round < rounds; round++) {
        connection = link_new();
        pid_t worker = MUST(fork());
        if (!worker)
            work(round);
        int status;
        MUST(waitpid(worker, &status, 0));
        CHECK_THAT(status, ==, SIGKILL);
        link_receive_end(connection);
    }
}
