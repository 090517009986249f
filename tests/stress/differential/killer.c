#include "killer.h"

#include "../support/companion.h"
#include "../support/figures.h"
#include "evidence.h"
#include "peer.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OPERATIONS_LEAST = 100,
    OPERATIONS_MOST = 1500,
    PAUSE_MICROSECONDS = 500,
};

/* What the judges have checked, summed in memory that they share with their parent. */
struct tally {
    uint64_t promised_bytes;
    uint64_t fragile_links;
    struct counters counters;
};

#define KILL_FAIL(board, format, ...)                                                             \
    fail("seed %" PRIu64 ", kill after %s: " format, (board)->seed, output_name((board)->output), \
         __VA_ARGS__)

static void await_operations(const struct killing *killing, const struct board *board,
                             struct evidence *evidence, pid_t subject, uint64_t count)
{
    uint64_t deadline = clock_now() + killing->patience_seconds * SECOND;
    while (operations_done(board) < count) {
        evidence_receive(evidence, PAUSE_MICROSECONDS * MICROSECOND);
        if (MUST(waitpid(subject, NULL, WNOHANG)))
            KILL_FAIL(board, "the subject ended after %" PRIu64 " operations",
                      operations_done(board));
        if (clock_now() > deadline)
            KILL_FAIL(board, "the subject hangs after %" PRIu64 " operations",
                      operations_done(board));
    }
}

static void kill_subject(struct board *board, pid_t subject)
{
    board->killed = true;
    peers_talk();
    MUST(kill(-subject, SIGKILL));
    int status;
    MUST(waitpid(subject, &status, 0));
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        KILL_FAIL(board, "the subject ended first, with the wait status %#x", (unsigned)status);
}

/* The most that a report has promised for the connection that the link has now. */
static uint64_t promised_on(const struct board *board, const struct evidence *evidence,
                            size_t index)
{
    uint64_t most = 0;
    for (size_t i = 0; i < board->actors; i++) {
        const struct promise *promise = &board->progress[i].promises[evidence->last_report[i] % 2];
        if (evidence->last_report[i] && promise->serial[index] == board->links[index].serial)
            most = larger(most, promise->written[index]);
    }
    return most;
}

static void check_link(const struct killing *killing, struct board *board, size_t index,
                       uint64_t promised)
{
    struct link *link = &board->links[index];
    uint64_t deadline = clock_now() + killing->patience_seconds * SECOND;
    sem_post(&link->resumed);
    while (link->received < promised && link->ended_serial != link->serial) {
        if (clock_now() > deadline)
            KILL_FAIL(board, "link %zu outlived the subject", index);
        usleep(PAUSE_MICROSECONDS);
    }
    if (link->received < promised && link->reset_serial != link->serial)
        KILL_FAIL(board,
                  "%" PRIu64 " bytes were written before a report, but the peer got %" PRIu64
                  " (%s link %zu, which ended with %s)",
                  promised, (uint64_t)link->received,
                  index >= FIRST_FRAGILE_LINK ? "fragile"
                  : is_tcp(link)              ? "TCP"
                                              : "Unix",
                  index, link->end_error ? strerror(link->end_error) : "EOF");
}

static void check_promises(const struct killing *killing, struct board *board,
                           const struct evidence *evidence, uint64_t death, struct tally *tally)
{
    for (size_t i = 0; i < board->actors; i++) {
        /* Only an actor's last report can have been cut off. */
        if (board->progress[i].reports - evidence->last_report[i] > 1)
            KILL_FAIL(board, "a report of actor %zu is missing", i);
    }
    for (size_t i = 0; i < LINK_COUNT; i++) {
        bool is_fragile = i >= FIRST_FRAGILE_LINK;
        if (is_fragile && death > board->links[i].judged_until)
            continue;
        uint64_t promised = promised_on(board, evidence, i);
        check_link(killing, board, i, promised);
        tally->promised_bytes += promised;
        tally->fragile_links += is_fragile && promised;
    }
}

static void judge(const struct killing *killing, uint64_t seed, const char *folder,
                  struct tally *tally)
{
    int board_fd;
    struct board *board = board_create(sizeof *board, &board_fd);
    struct dice dice = {scramble(seed)};
    *board = *killing->model;
    board->seed = seed;
    board->awaits_kill = true;
    board->operations_per_actor = UINT64_MAX;
    /* After a fork all sockets are shared, and none of them uses the queue. */
    board->forks = board->forks && one_in(&dice, 4);
    /* With one kind of output in a run, no other can make up for it. */
    board->output = seed % OUTPUT_COUNT;
    snprintf(board->report_folder, sizeof board->report_folder, "%s", folder);

    struct evidence evidence = evidence_open(board);
    peers_start(board);
    pid_t subject = companion_start(killing->program, killing->preload, board_fd);
    await_operations(killing, board, &evidence, subject,
                     roll_between(&dice, OPERATIONS_LEAST, OPERATIONS_MOST));
    evidence_receive(&evidence, roll_below(&dice, MILLISECOND));
    kill_subject(board, subject);
    uint64_t death = clock_now();

    evidence_collect(&evidence, board);
    check_promises(killing, board, &evidence, death, tally);
    counters_add(&tally->counters, &board->counters);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

/* A kill leaves the peers in any state, so each has a process of its own. */
static void judge_in_child(const struct killing *killing, uint64_t seed, struct tally *tally)
{
    char folder[] = P_tmpdir "/writefold-reports-XXXXXX";
    CHECK(mkdtemp(folder));
    pid_t child = MUST(fork());
    if (child == 0) {
        judge(killing, seed, folder, tally);
        _exit(EXIT_SUCCESS);
    }
    int status;
    MUST(waitpid(child, &status, 0));
    MUST(nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS));
    companion_check_status("the judge", status);
}

void kill_subjects(const struct killing *killing, uint64_t count)
{
    struct tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(tally != MAP_FAILED);
    for (uint64_t i = 0; i < count; i++)
        judge_in_child(killing, killing->model->seed + i, tally);
    printf("seed=%" PRIu64 " kills=%" PRIu64 " promised_bytes=%" PRIu64 " fragile_links=%" PRIu64
           "\n",
           killing->model->seed, count, tally->promised_bytes, tally->fragile_links);
    counters_print(&tally->counters);
}
