#include "peer.h"

#include "../support/companion.h"
#include "tests/support/loopback.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_MAX = 65536,
    SLOW_READ_MAX = 3000,
    SLOW_PAUSE_MICROSECONDS = 50,
    NARROW_BUFFER = 16384,
};

struct peer {
    struct board *board;
    struct link *link;
    size_t index;
    int fd;
    size_t buffered; /* the start of a racing record */
    uint32_t next_sequence[SOURCES];
    unsigned char buffer[READ_MAX];
};

#define PEER_FAIL(peer, format, ...) \
    fail("seed %" PRIu64 ", link %zu: " format, (peer)->board->seed, (peer)->index, __VA_ARGS__)

static struct peer peers[LINK_COUNT];

/* A call may fail once the subject is dead. The stream then shows whether anything was lost. */
static void check_call(const struct peer *peer, const char *name, long result)
{
    if (result < 0 && !peer->board->killed)
        PEER_FAIL(peer, "%s: %s", name, strerror(errno));
}

static int establish(const struct peer *peer)
{
    struct link *link = peer->link;
    int fd = stream_socket(link->family);
    if (link->narrow && is_tcp(link))
        narrow_window(fd, NARROW_BUFFER);
    if (is_tcp(link))
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (!link->peer_listens) {
        union address address;
        socklen_t size = loopback_address(&address, link->family, link->port);
        check_call(peer, "connect", connect(fd, &address.any, size));
        return fd;
    }
    link->port = loopback_listen(fd, link->family);
    sem_post(&link->acted);
    int accepted = MUST(accept4(fd, NULL, NULL, SOCK_CLOEXEC));
    close(fd);
    return accepted;
}

static void check_stream(const struct peer *peer, size_t length)
{
    uint64_t offset = peer->link->received;
    const unsigned char *expected = peer->board->pattern + pattern_index(peer->link, offset);
    if (memcmp(peer->buffer, expected, length) == 0)
        return;
    size_t same = 0;
    while (peer->buffer[same] == expected[same])
        same++;
    PEER_FAIL(peer, "byte %" PRIu64 " of the stream is wrong (%" PRIu64 " were written)",
              offset + same, (uint64_t)peer->link->written);
}

static void check_records(struct peer *peer, size_t length)
{
    const unsigned char *next = peer->buffer;
    size_t left = peer->buffered + length;
    struct racing_header header;
    while (left >= sizeof header) {
        memcpy(&header, next, sizeof header);
        if (header.source >= SOURCES || header.length > RACING_PAYLOAD_MAX)
            PEER_FAIL(peer, "a write was torn near byte %" PRIu64, (uint64_t)peer->link->received);
        if (left < sizeof header + header.length)
            break;
        uint32_t expected = peer->next_sequence[header.source]++;
        if (header.sequence != expected)
            PEER_FAIL(peer, "source %u sent record %u where %u was due", header.source,
                      header.sequence, expected);
        if (memcmp(next + sizeof header, peer->board->pattern + expected % PATTERN_PERIOD,
                   header.length) != 0)
            PEER_FAIL(peer, "record %u of source %u was torn", expected, header.source);
        next += sizeof header + header.length;
        left -= sizeof header + header.length;
    }
    memmove(peer->buffer, next, left);
    peer->buffered = left;
}

/* Returns whether the connection lives on. */
static bool act_on_cue(const struct peer *peer)
{
    struct link *link = peer->link;
    enum cue cue = link->cue;
    if (cue == CUE_NONE || link->received < link->cue_at)
        return true;
    link->cue = CUE_NONE;
    if (cue == CUE_REPLY)
        check_call(peer, "send",
                   send(peer->fd, peer->board->pattern + pattern_index(link, link->cue_at),
                        link->reply_length, MSG_NOSIGNAL));
    else if (cue == CUE_STALL)
        semaphore_take(&link->resumed);
    else if (cue == CUE_HALF_CLOSE)
        check_call(peer, "shutdown", shutdown(peer->fd, SHUT_WR));
    else if (cue == CUE_RESET)
        link->reset_serial = link->serial;
    sem_post(&link->acted);
    return cue != CUE_RESET;
}

/* Returns the error that ended the stream, or 0. */
static int receive_all(struct peer *peer)
{
    struct link *link = peer->link;
    do {
        size_t room = link->slow ? SLOW_READ_MAX : READ_MAX - peer->buffered;
        ssize_t length = recv(peer->fd, peer->buffer + peer->buffered, room, 0);
        if (length <= 0)
            return length ? errno : 0;
        /* Otherwise Nagle and delayed ACKs would fill the run with pauses of 40 ms. */
        if (is_tcp(link))
            set_option(peer->fd, IPPROTO_TCP, TCP_QUICKACK, 1);
        if (peer->index == RACING_LINK)
            check_records(peer, (size_t)length);
        else
            check_stream(peer, (size_t)length);
        link->received += (uint64_t)length;
        if (link->slow)
            usleep(SLOW_PAUSE_MICROSECONDS);
    } while (act_on_cue(peer));
    return 0;
}

static void *serve(void *argument)
{
    struct peer *peer = argument;
    struct link *link = peer->link;
    for (;;) {
        semaphore_take(&link->opening);
        peer->fd = establish(peer);
        peer->buffered = 0;
        memset(peer->next_sequence, 0, sizeof peer->next_sequence);
        link->end_error = receive_all(peer);
        if (link->awaits_fin)
            close(peer->fd);
        else
            close_with_reset(peer->fd);
        link->ended_serial = link->serial;
        sem_post(&link->ended);
    }
    return NULL;
}

void peers_start(struct board *board)
{
    for (size_t i = 0; i < LINK_COUNT; i++) {
        struct link *link = &board->links[i];
        semaphore_create(&link->opening);
        semaphore_create(&link->acted);
        semaphore_create(&link->resumed);
        semaphore_create(&link->ended);
        peers[i].board = board;
        peers[i].link = link;
        peers[i].index = i;
        pthread_detach(start_thread(serve, &peers[i]));
    }
}

void peers_talk(void)
{
    for (const struct peer *peer = &peers[FIRST_FRAGILE_LINK]; peer < peers + LINK_COUNT; peer++) {
        if (peer->link->judged_until && peer->link->peer_talks)
            MUST(send(peer->fd, "", 1, MSG_NOSIGNAL));
    }
}
