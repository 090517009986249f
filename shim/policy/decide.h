/*
 * Every decision to hold a write or to send it, in the order in which a write meets them. Pure:
 * facts go in and a decision comes out. Whether holding is safe at all is for calls/hold.c to say.
 */
#pragma once

#include "common/counters.h"
#include "policy/history.h"
#include "policy/writer_cost.h"

#define POLICY_MOST_PARTS 32 /* of a write that the shim sends without copying it */

/* A peer that has sent within this time may send again while bytes are corked. A kill would then
 * reset the connection and discard them, so other output ends such a socket's batch. */
#define POLICY_RECENT_INPUT (250 * MILLISECOND)

/* The socket as the write finds it. */
struct policy_batch {
    uint32_t bytes;
    uint32_t writes;
    bool is_open;
    bool is_in_kernel;
    bool ends_with_more;
    bool has_reply;
    bool program_corks;
};

/* The thread that makes it. */
struct policy_thread {
    struct window *window; /* already advanced to the time of the write */
    struct budget *budget;
    bool writer_has_run;
};

/* Once for each write: completes `write`, and adds it to the socket's history. */
void policy_see_write(struct history *history, struct policy_write *write,
                      struct policy_batch batch, struct policy_thread thread);
/* Whether to hold it, if the process has a writer or may start one. */
bool policy_holds(const struct policy_write *write);
/* If not. */
enum direct_reason policy_why_direct(const struct history *history,
                                     const struct policy_write *write);
bool policy_starts_writer(const struct policy_write *write, struct missed_savings *missed,
                          uint64_t unchecked_code);
/* False if what is held must leave before this write is. */
bool policy_suits_batch(const struct policy_write *write, struct policy_batch batch);

enum hold_place {
    HOLD_NOWHERE,
    HOLD_IN_QUEUE,
    HOLD_IN_KERNEL,
};

enum hold_place policy_place(const struct policy_write *write, struct policy_batch batch);
/* Whether its batch leaves when the thread's turn ends. */
bool policy_is_reply(const struct policy_write *write);
/* With the write in the batch: why that leaves at once, or TRIGGER_COUNT if it stays. */
enum trigger policy_trigger(const struct policy_write *write, struct policy_batch batch);
uint32_t policy_most_writes(const struct policy_write *write);
/* Before other output: whether a TCP batch should continue in the kernel, or else leave. */
bool policy_expects_more(const struct history *history, struct policy_batch batch);

/* How a write that is not held gets past an open batch. */
enum direct_way {
    DIRECT_AFTER_FLUSH,
    DIRECT_APPENDED,  /* in the flush's own send */
    DIRECT_AS_A_FILE, /* the kernel keeps the flush's bytes for its packet */
};

enum direct_way policy_direct_way(const struct policy_write *write, struct policy_batch batch);
/* For a write that leaves by itself. True if Nagle may keep it back, so that it needs a push. */
bool policy_note_direct(struct history *history, const struct policy_write *write,
                        struct window *window);
/* After that: whether further writes like it need not be asked about. */
bool policy_opens_bypass(struct history *history, const struct policy_write *write);

/* A batch as it leaves. */
struct policy_flush {
    struct policy_batch batch;
    struct policy_times times;
    enum mode mode;
    uint64_t held_since;
    bool takes_along;  /* a write that was not held */
    uint32_t batches;  /* of its thread, with this one */
    uint32_t messages; /* into which its datagrams were merged; 0 for a stream */
};

/* Returns as policy_note_direct() does. `budget` is that of the thread which began the batch. */
bool policy_note_flush(struct history *history, struct budget *budget,
                       const struct policy_flush *flush);
