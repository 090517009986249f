/*
 * What a socket gains from holding, or would gain. Pure, like all of the policy.
 *
 * A "run" is the writes to a socket that could share a send: they fall in one window of their
 * thread, with no read between. Windows go on while writes go direct, so that a socket need not
 * hold anything to learn.
 */
#pragma once

#include "common/settings.h"
#include "policy/budget.h"
#include "policy/nagle.h"

#define POLICY_LONE_RUNS 4 /* of one write each, after which a socket goes direct */

/* A thread's present window. It ends when the thread sleeps, or when its earned time is up. */
struct window {
    uint64_t began_at;
    uint64_t awake_since; /* the first write after the thread's last sleep */
    uint32_t id;
    uint32_t direct_writes; /* that would have stayed for all of it */
    uint32_t batch_before;  /* the budget's `long_batch` in earlier windows, halved for each */
};

struct history {
    uint32_t window;       /* in which the last write fell */
    uint16_t run;          /* writes of the present run that have left */
    uint16_t last_runs[2]; /* two, since some servers send one message ahead of each burst */
    uint8_t lone_runs;
    uint8_t settled_writes; /* in a row: see policy_opens_bypass() */
    bool has_written;
    bool follows_more;
    bool follows_small;
    bool follows_reply;
    struct answer answer;
};

struct policy_write {
    size_t size;
    size_t count; /* of its parts */
    bool can_be_held;
    bool is_file;
    bool is_datagram;
    bool could_join;   /* that datagram could share a message with the last one on its path */
    bool has_more;     /* MSG_MORE */
    bool after_read;   /* the first write since the socket was read */
    bool shuns_queue;  /* the queue would not be safe for it */
    uint32_t barriers; /* changes with each call that would flush this socket */
    bool reply;        /* that write, or a later one in the same turn */

    /* The settings in force. */
    struct policy_times times;
    enum mode mode;
    uint32_t small_size;
    uint32_t batch_bytes;
    uint32_t batch_writes;

    /* From policy_see_write(). */
    bool small;
    bool continues_run;
    bool gains;       /* holding is likely to pay, for this socket and this thread */
    bool misses_gain; /* if it goes direct for want of a writer */
    bool is_plain;    /* it could take the bypass */
    uint8_t settled_before;
};

/* `id` must differ from the window's if the thread has slept. Returns the id from now on. */
uint32_t window_advance(struct window *window, uint32_t id, struct budget *budget, uint32_t batches,
                        const struct policy_times *times);

/* Not needed for a write that only joins others of its batch. True if it continues the run. */
bool history_note_write(struct history *history, const struct policy_write *write, bool can_merge,
                        uint32_t window);
/* False if the socket merges nothing, or far less than those for which the window stretches. */
bool history_promises_gain(const struct history *history, const struct window *window,
                           struct budget *budget);

/* Short connections are gone before they learn, so each starts from this count of the last one. */
static inline uint8_t history_lone_runs_at_end(const struct history *history)
{
    uint64_t lone_runs = history->run > 1 ? 0 : history->lone_runs + history->run;
    return (uint8_t)smaller(lone_runs, POLICY_LONE_RUNS);
}

static inline void history_extend_run(struct history *history, uint32_t writes)
{
    history->run = (uint16_t)smaller((uint64_t)history->run + writes, UINT16_MAX);
}

static inline bool history_is_lone(const struct history *history)
{
    return history->lone_runs >= POLICY_LONE_RUNS;
}
