/* The subject reports its progress, as a program does that saves an offset or logs an event. */
#include "actor.h"
#include "tests/support/own_shim.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int file;
static FILE *stream;

void reports_open(void)
{
    if (!board->awaits_kill) {
        file = MUST(memfd_create(REPORT_FILE, MFD_CLOEXEC));
        return;
    }
    MUST(chdir(board->report_folder));
    int append = board->output == OUTPUT_PWRITE ? 0 : O_APPEND;
    file = MUST(open(REPORT_FILE, O_WRONLY | O_CREAT | O_CLOEXEC | append, 0600));
    stream = fopen(REPORT_FILE, "ae");
    CHECK(stream);
    if (board->output == OUTPUT_LINE)
        setlinebuf(stream);
}

static long emit(size_t index, uint64_t number)
{
    char line[2 * REPORT_SIZE], earlier[2 * REPORT_SIZE];
    snprintf(line, sizeof line, REPORT_FORMAT, index, number);
    switch (board->output) {
    case OUTPUT_PIPE:
        return write(board->report_fd, line, REPORT_SIZE);
    case OUTPUT_PWRITE:
        return pwrite(file, line, REPORT_SIZE, (off_t)index * REPORT_SIZE);
    case OUTPUT_WRITEV:
        return writev(board->report_fd, &(struct iovec){line, REPORT_SIZE}, 1);
    case OUTPUT_SYSCALL:
        return syscall(SYS_write, file, line, REPORT_SIZE);
    case OUTPUT_FFLUSH:
        return fputs(line, stream) < 0 ? -1 : fflush(stream);
    case OUTPUT_LINE:
        return fprintf(stream, REPORT_FORMAT, index, number);
    case OUTPUT_DPRINTF:
        return dprintf(board->report_fd, REPORT_FORMAT, index, number);
    case OUTPUT_SOCKET:
        return send(board->report_fd, line, REPORT_SIZE, 0);
    case OUTPUT_CREATE:
        return close(MUST(open(line, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)));
    case OUTPUT_RENAME:
        snprintf(earlier, sizeof earlier, REPORT_FORMAT, index, number - 1);
        return number == 1 ? link(REPORT_FILE, line) : rename(earlier, line);
    case OUTPUT_MKDIR:
        return mkdir(line, 0700);
    default:
        return write(file, line, REPORT_SIZE);
    }
}

/* The promise covers the writes of all threads. The shim sees nothing of how it is made. */
void report_progress(struct actor *actor, struct connection *connection)
{
    (void)connection;
    struct progress *progress = &board->progress[actor->index];
    if (board->awaits_kill && actor->index == 0)
        board->counters = shim_counters();

    struct promise *promise = &progress->promises[(progress->reports + 1) % 2];
    for (size_t i = 0; i < LINK_COUNT; i++) {
        promise->serial[i] = board->links[i].serial;
        promise->written[i] = board->links[i].written;
    }
    MUST(emit(actor->index, ++progress->reports));
}
