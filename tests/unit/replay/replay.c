#include "replay.h"

#include <string.h>

#define MAX_DELAY (100 * MILLISECOND)
#define BATCH_WRITES 256
#define MEASURES_EVERY (6 * SLICE)

struct replay replay;

static struct {
    struct window window;
    struct budget budget;
    struct missed_savings missed;
    uint32_t window_id;
    uint32_t turn;
    uint32_t batches;
    uint64_t oldest; /* or older, if that batch has left alone */
    uint64_t slice_used;
    uint64_t measured_at;
    uint64_t ticked_at;
    bool has_turn_work;
} thread;

#define ADD(socket, field, amount) ((socket)->tally.field += (amount), replay.all.field += (amount))
#define EACH_SOCKET                                                                           \
    for (struct fake_socket *socket = replay.sockets; socket < replay.sockets + MOST_SOCKETS; \
         socket++)

int replay_start(void **state)
{
    (void)state;
    memset(&replay, 0, sizeof replay);
    memset(&thread, 0, sizeof thread);
    replay.delay = replay.patience = MILLISECOND;
    replay.now = 1000 * SECOND;
    thread.turn = thread.window_id = 1;
    return 0;
}

void replay_clear_tallies(void)
{
    replay.all = (struct tally){0};
    EACH_SOCKET
        socket->tally = replay.all;
}

double writes_per_send(const struct tally *tally)
{
    return (double)tally->writes / (double)tally->sends;
}

static struct policy_times times(void)
{
    return (struct policy_times){replay.now, replay.delay, larger(MAX_DELAY, replay.delay),
                                 budget_send_cost(&thread.budget, SEND, replay.now)};
}

static void use_core(uint64_t time)
{
    replay.now += time;
    thread.slice_used += replay.is_contended ? time : 0;
    replay.now += thread.slice_used / SLICE * SLICE;
    thread.slice_used %= SLICE;
}

static struct policy_batch batch_of(const struct fake_socket *socket)
{
    return (struct policy_batch){.writes = socket->held,
                                 .is_open = socket->held,
                                 .has_reply = socket->has_reply,
                                 .program_corks = socket->is_corked};
}

static void push_if_owed(struct fake_socket *socket)
{
    if (socket->owes_push) {
        answer_note_push(&socket->history.answer);
        ADD(socket, pushes, 1);
    }
    socket->owes_push = false;
}

static void flush(struct fake_socket *socket)
{
    if (!socket->held)
        return;
    use_core(SEND);
    uint64_t wait = replay.now - socket->held_since;
    socket->tally.longest_wait = larger(socket->tally.longest_wait, wait);
    replay.all.longest_wait = larger(replay.all.longest_wait, wait);
    ADD(socket, late, wait > replay.patience);
    ADD(socket, sends, 1);
    struct policy_flush flush = {batch_of(socket), times(), replay.mode, socket->held_since, false,
                                 thread.batches,   0};
    socket->owes_push =
        policy_note_flush(&socket->history, &thread.budget, &flush) && socket->has_nagle;
    push_if_owed(socket);
    socket->held = 0;
    socket->has_reply = false;
    thread.batches--;
}

static void flush_all(void)
{
    for (struct fake_socket *socket = replay.sockets; thread.batches; socket++)
        flush(socket);
}

static uint64_t due_at(void)
{
    struct policy_times present = times();
    return thread.oldest + budget_window(&present, budget_held_writes(&thread.budget));
}

static void run_writer(void)
{
    if (replay.now >= thread.ticked_at + replay.delay) {
        thread.ticked_at = replay.now;
        budget_watch(&thread.budget, replay.now);
    }
    if (!thread.batches || replay.now < due_at())
        return;
    thread.oldest = replay.now;
    EACH_SOCKET
        thread.oldest = socket->held ? smaller(thread.oldest, socket->held_since) : thread.oldest;
    if (replay.now >= due_at())
        flush_all();
}

void compute(uint64_t time)
{
    for (uint64_t step; time; time -= step) {
        step = smaller(time, 50 * MICROSECOND);
        use_core(step);
        run_writer();
    }
}

static void measure_core(void)
{
    if (replay.now < larger(thread.window.awake_since, thread.measured_at) + MEASURES_EVERY)
        return;
    thread.measured_at = replay.now;
    struct core_use use = {MEASURES_EVERY, MEASURES_EVERY / 2, .preemptions = 3};
    if (replay.is_contended)
        budget_note_core_use(&thread.budget, use, replay.now);
}

static struct policy_write show_to_policy(struct fake_socket *socket, size_t size)
{
    if (socket->was_read)
        socket->reply_turn = thread.turn;
    struct policy_write write = {.size = size,
                                 .count = 1,
                                 .can_be_held = true,
                                 .after_read = socket->was_read,
                                 .reply = socket->reply_turn == thread.turn,
                                 .times = times(),
                                 .mode = replay.mode,
                                 .small_size = 4096,
                                 .batch_bytes = 65536,
                                 .batch_writes = BATCH_WRITES};
    socket->was_read = false;
    thread.window_id = window_advance(&thread.window, thread.window_id, &thread.budget,
                                      thread.batches, &write.times);
    policy_see_write(&socket->history, &write, batch_of(socket),
                     (struct policy_thread){&thread.window, &thread.budget, replay.has_writer});
    measure_core();
    if (write.misses_gain)
        writer_note_missed(&thread.missed, replay.now, replay.delay);
    return write;
}

static void hold(struct fake_socket *socket)
{
    if (!socket->held++) {
        socket->held_since = replay.now;
        budget_begin_batch(&thread.budget, !thread.batches);
        if (!thread.batches++)
            thread.oldest = replay.now;
    }
    budget_note_held(&thread.budget);
    ADD(socket, held, 1);
    if (socket->held == BATCH_WRITES)
        flush(socket);
}

static void write_of_size(struct fake_socket *socket, size_t size)
{
    ADD(socket, writes, 1);
    if (socket->held && !socket->was_read && size == 1) {
        hold(socket);
        return;
    }
    struct policy_write write = show_to_policy(socket, size);
    replay.has_writer |=
        policy_holds(&write) && policy_starts_writer(&write, &thread.missed, replay.unchecked_code);
    if (policy_holds(&write) && replay.has_writer) {
        socket->has_reply |= policy_is_reply(&write);
        hold(socket);
    } else {
        flush(socket);
        socket->owes_push =
            policy_note_direct(&socket->history, &write, &thread.window) && socket->has_nagle;
        socket->would_bypass = policy_opens_bypass(&socket->history, &write);
        ADD(socket, sends, 1);
        compute(SEND);
    }
    thread.has_turn_work |= socket->has_reply || socket->owes_push;
}

void write_to(int socket)
{
    write_of_size(&replay.sockets[socket], 1);
}

void write_large_to(int socket)
{
    write_of_size(&replay.sockets[socket], 8192);
}

void read_from(int socket)
{
    replay.sockets[socket].was_read = true;
}

void close_and_accept(int socket)
{
    struct fake_socket *old = &replay.sockets[socket];
    flush(old);
    *old = (struct fake_socket){.tally = old->tally,
                                .history.lone_runs = history_lone_runs_at_end(&old->history)};
}

void poll_and_find_work(void)
{
    thread.turn++;
    if (!thread.has_turn_work)
        return;
    thread.has_turn_work = false;
    EACH_SOCKET {
        if (socket->has_reply)
            flush(socket);
        push_if_owed(socket);
    }
}

void sleep_for(uint64_t time)
{
    poll_and_find_work();
    flush_all();
    thread.window_id++;
    replay.now += time;
}

void await_unseen(int socket, uint64_t time)
{
    while (replay.sockets[socket].held)
        compute(10 * MICROSECOND);
    compute(time);
}
