/*
 * What the two halves of the differential test share.
 *
 * `differential` plays every peer and never has the shim. It runs `differential-subject` twice
 * with one seed: alone, which records each result that the kernel determines, and then under the
 * shim, which must get the same results. In both runs the peers check every byte.
 */
#ifndef DIFFERENTIAL_BOARD_H
#define DIFFERENTIAL_BOARD_H

#include "../support/basics.h"
#include "common/counters.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/socket.h>

#define ACTORS_MAX 8
#define LINKS_PER_ACTOR 3
/* Two connections that all actors use: one in turns under a mutex, one all at once. */
#define COMMON_LINK (ACTORS_MAX * LINKS_PER_ACTOR)
#define RACING_LINK (COMMON_LINK + 1)
#define LINK_COUNT (RACING_LINK + 1)

#define PATTERN_PERIOD 1048573
#define WRITE_MAX 200000
#define REPLY_MAX 2000
/* The most that one operation records. */
#define RESULTS_PER_OPERATION 64

/* What a peer does once it has received `cue_at` bytes. It posts `acted` afterwards. */
enum cue {
    CUE_NONE,
    CUE_CONFIRM,
    CUE_REPLY,
    CUE_STALL, /* until `resumed` */
    CUE_HALF_CLOSE,
    CUE_RESET,
};

/* One connection after another between an actor and a peer. */
struct link {
    /* Set by the subject before it posts `opening`. */
    int family;
    uint16_t port; /* of whichever side listens; a peer that does posts `acted` */
    bool peer_listens;
    bool narrow; /* small kernel buffers */
    bool slow;
    uint64_t start; /* the stream is the pattern from here on */

    _Atomic enum cue cue;
    uint64_t cue_at;
    uint64_t reply_length;
    atomic_bool awaits_fin; /* else the peer answers EOF by a reset, which spares a TIME_WAIT */

    bool open;
    _Atomic uint64_t written;
    _Atomic uint64_t received;
    int end_error; /* 0 after a clean EOF; set before `ended` */
    sem_t opening, acted, resumed, ended;
};

/* On the racing link each actor is two sources: its own code, and its signal handler. */
#define SOURCES (2 * ACTORS_MAX)

/* Followed by `length` bytes of the pattern, from `sequence` on. */
struct racing_header {
    uint32_t sequence;
    uint16_t source;
    uint16_t length;
};

#define RACING_PAYLOAD_MAX 200

struct progress {
    _Atomic uint64_t operations;
    char operation_name[32];
    uint64_t results;
};

struct board {
    unsigned char pattern[PATTERN_PERIOD + WRITE_MAX]; /* first, for sendfile from the board */
    uint64_t seed;
    uint64_t actors;
    uint64_t operations_per_actor;
    uint64_t forks;
    uint64_t switches;
    uint64_t edge_triggered;
    uint64_t unix_links;
    uint64_t datagrams;
    bool has_ipv6;
    bool recording;

    struct link links[LINK_COUNT];
    struct progress progress[ACTORS_MAX];
    struct counters counters; /* of the subject, just before it exits */
    int32_t transcript[];     /* a stretch for each actor */
};

static inline uint64_t transcript_stretch(uint64_t operations_per_actor)
{
    return operations_per_actor * RESULTS_PER_OPERATION;
}

static inline bool is_tcp(const struct link *link)
{
    return link->family != AF_UNIX;
}

static inline size_t pattern_index(const struct link *link, uint64_t offset)
{
    return (link->start + offset) % PATTERN_PERIOD;
}

#endif
