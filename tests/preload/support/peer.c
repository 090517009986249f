#include "peer.h"

#include "injection.h"
#include "scenario.h"
#include "tests/support/own_shim.h"
#include "tests/support/raw.h"
#include "text.h"

#include <netinet/tcp.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum {
    DATA_SEGMENTS_IN = 38, /* its place in struct tcp_info, in words; glibc's ends earlier */
    ONE_PACKET = 16 << 10, /* bytes that loopback never splits */
};

/* Returns what stopped it: -EAGAIN, 0 at the end of the stream, or another -errno. */
static long receive(struct link *link)
{
    char bytes[16 << 10];
    long size;
    while ((size = RAW(recvfrom, link->peer, bytes, sizeof bytes, MSG_DONTWAIT)) > 0) {
        const char *expected = text_at(link->text_start + link->received);
        if (memcmp(bytes, expected, (size_t)size) != 0) {
            int at = 0;
            while (bytes[at] == expected[at]) // NOLINT(clang-analyzer-core.*): the kernel set it
                at++;
            FAIL("the stream is wrong at byte %zu of %zu", link->received + at, +link->written);
        }
        link->received += (size_t)size;
        /* Late ACKs would make the kernel merge or repeat packets by itself. */
        raw_set_option(link->peer, IPPROTO_TCP, TCP_QUICKACK, 1);
    }
    return size;
}

size_t undelivered(struct link *link)
{
    receive(link);
    return link->written - link->received;
}

long segments(const struct link *link)
{
    if (link_is_unix(link))
        return -1;
    uint32_t info[DATA_SEGMENTS_IN + 1] = {0};
    socklen_t size = sizeof info;
    MUST(RAW(getsockopt, link->peer, IPPROTO_TCP, TCP_INFO, info, &size));
    return size == sizeof info ? (long)info[DATA_SEGMENTS_IN] : -1;
}

static void expect_merged(const struct link *link)
{
    if (link->was_held && link->written <= ONE_PACKET && !shim_has_faults())
        CHECK_THAT(segments(link), <, link->writes);
}

void expect_delivered(struct link *link)
{
    for (long since = now_ms(); undelivered(link);) {
        if (!keep_waiting(since))
            FAIL("%zu of %zu bytes arrived", +link->received, +link->written);
    }
    expect_merged(link);
}

static long receive_to_the_end(struct link *link)
{
    long ending;
    AWAIT((ending = receive(link)) != -EAGAIN);
    return ending;
}

void expect_end(struct link *link)
{
    long ending = receive_to_the_end(link);
    CHECK_THAT(link->received, ==, link->written);
    CHECK_THAT(ending, ==, 0);
    expect_merged(link);
}

void expect_reset(struct link *link)
{
    CHECK_THAT(receive_to_the_end(link), ==, link_is_unix(link) ? 0 : -ECONNRESET);
}

void expect_direct(struct link *link)
{
    expect_delivered(link);
    /* It waits for a writer, which counts a batch only after sending it. */
    flush(link);
    long held_before = TOTAL(HELD_WRITES);
    put_burst(link);
    expect_delivered(link);
    flush(link);
    CHECK_THAT(TOTAL(HELD_WRITES), ==, held_before);
}

void peer_send(struct link *link)
{
    CHECK_THAT(RAW(write, link->peer, "?", 1), ==, 1);
    AWAIT(raw_poll(link->fd, POLLIN) & POLLIN);
}

void peer_reset(struct link *link)
{
    struct linger abortive = {.l_onoff = 1};
    MUST(RAW(setsockopt, link->peer, SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive));
    MUST(RAW(close, link->peer));
    AWAIT(raw_poll(link->fd, POLLIN) & POLLHUP);
}

void take_request(struct link *link)
{
    char request[16];
    peer_send(link);
    CHECK_THAT(read(link->fd, request, sizeof request), ==, 1);
}

void finish(struct link *link)
{
    MUST(close(link->fd));
    expect_end(link);
    MUST(RAW(close, link->peer));
}
