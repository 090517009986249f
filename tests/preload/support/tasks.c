#include "tasks.h"

#include "scenario.h"
#include "tests/support/own_shim.h"
#include "tests/support/raw.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

struct job {
    link_task *task;
    struct link *link;
};

static void *run_job(void *allocated)
{
    struct job job = *(struct job *)allocated;
    free(allocated);
    job.task(job.link);
    return NULL;
}

pthread_t start_thread(link_task *task, struct link *link)
{
    struct job *job = malloc(sizeof *job);
    CHECK(job);
    *job = (struct job){task, link};
    pthread_t thread;
    CHECK_THAT(pthread_create(&thread, NULL, run_job, job), ==, 0);
    return thread;
}

void join(pthread_t thread)
{
    CHECK_THAT(pthread_join(thread, NULL), ==, 0);
}

pid_t start_child(link_task *task, struct link *link)
{
    pid_t child = MUST(fork());
    if (child == 0) {
        task(link);
        exit(EXIT_SUCCESS);
    }
    return child;
}

int status_of(pid_t child)
{
    int status = 0;
    AWAIT(RAW(wait4, child, &status, WNOHANG | __WALL) == child);
    return status;
}

void expect_success(pid_t child)
{
    CHECK_THAT(status_of(child), ==, 0);
}

static link_task *owners_task;

static void connect_and_run(struct link *link)
{
    link_connect(link);
    owners_task(link);
}

pid_t start_owner(link_task *task, struct link *link)
{
    owners_task = task;
    return start_child(connect_and_run, link);
}

void on_signal(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    MUST(sigaction(number, &action, NULL));
}

void set_alarm(long microseconds)
{
    struct itimerval timer = {.it_value.tv_usec = microseconds,
                              .it_interval.tv_usec = microseconds};
    MUST(setitimer(ITIMER_REAL, &timer, NULL));
}

int thread_count(void)
{
    struct stat folder;
    MUST(stat("/proc/self/task", &folder));
    return (int)folder.st_nlink - 2;
}

/* Empty if the thread has gone. */
static void read_status(pid_t thread, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", thread);
    long fd = RAW(openat, AT_FDCWD, path, O_RDONLY);
    memset(text, 0, size);
    RAW(read, fd, text, size - 1);
    RAW(close, fd);
}

int find_writers(pid_t *writers)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    CHECK(folder);
    for (struct dirent *entry; count < WRITERS_MAX && (entry = readdir(folder));) {
        char status[32];
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        read_status(thread, status, sizeof status);
        if (strstr(status, "Name:\twritefold\n"))
            writers[count++] = thread;
    }
    closedir(folder);
    return count;
}

int writer_count(void)
{
    pid_t writers[WRITERS_MAX];
    return find_writers(writers);
}

long times_asleep(pid_t thread)
{
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char status[4096];
    read_status(thread, status, sizeof status);
    const char *line = strstr(status, field);
    return line ? strtol(line + strlen(field), NULL, 10) : 0;
}

bool is_asleep(pid_t thread)
{
    char status[128];
    read_status(thread, status, sizeof status);
    return strstr(status, "State:\tS");
}

static bool all_writers_sleep(void)
{
    pid_t writers[WRITERS_MAX];
    int count = find_writers(writers);
    for (int i = 0; i < count; i++) {
        if (!is_asleep(writers[i]))
            return false;
    }
    return count == (int)shim_setting(SETTING_WRITERS);
}

/* Twice, since one may wake another while they are being looked at. */
static void await_writers_started(void)
{
    for (int look = 0; look < 2; look++)
        AWAIT(thread_count() == 1 || all_writers_sleep());
}

void prepare_for_writers_in_children(void)
{
    /* A thread that is starting may hold a lock of ASan's allocator, which has no fork handler. */
    if (running_on(ON_ASAN))
        CHECK_THAT(pthread_atfork(await_writers_started, NULL, NULL), ==, 0);
    skip_on(ON_QEMU | ON_TSAN, "the sanitizer or emulator cannot start threads after such a fork");
}

int open_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
