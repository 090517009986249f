#include "link.h"

#include "tests/support/check.h"
#include "tests/support/loopback.h"
#include "tests/support/raw.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
/* glibc's own tcp_info lacks the counts of bytes, and musl comes without the kernel's headers. */
#ifdef __GLIBC__
#include <linux/tcp.h>
#else
#include <netinet/tcp.h>
#endif

#define PATIENCE_SECONDS 10
/* Enough merges to pay for the wait that may follow, so that the thread goes on holding. */
#define BURST_RECORDS 400
/* Fewer than a new connection may send unacknowledged, so that only the shim keeps bytes back. */
#define RECORDS_IN_FLIGHT 8

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

double deadline_from_now(void)
{
    return seconds_now() + PATIENCE_SECONDS;
}

void check_deadline(double deadline, const char *message)
{
    if (seconds_now() > deadline)
        fail("%s", message);
}

static struct tcp_info info_of(int fd)
{
    struct tcp_info info = {0};
    MUST(RAW(getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    return info;
}

bool socket_is_held(int fd, uint64_t written, enum place place)
{
    struct tcp_info info = info_of(fd);
    uint64_t taken = info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes;
    /* With no packet in flight, it is not congestion that keeps unsent bytes back. */
    bool is_corked = info.tcpi_notsent_bytes && !info.tcpi_unacked;
    return ((place & IN_QUEUE) && taken < written) || ((place & IN_KERNEL) && is_corked);
}

unsigned socket_packets_sent(int fd)
{
    return info_of(fd).tcpi_data_segs_out;
}

struct link *link_new(void)
{
    struct link *link =
        mmap(NULL, sizeof *link, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(link != MAP_FAILED);
    link->far = stream_socket(AF_INET);
    return link;
}

void link_connect(struct link *link)
{
    int listener = stream_socket(AF_INET);
    /* BBR, which may be the default, paces packets and so keeps bytes back by itself. */
    MUST(setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno"));
    loopback_connect(link->far, AF_INET, loopback_listen(listener, AF_INET));
    link->near = MUST(accept(listener, NULL, NULL));
    MUST(close(listener));
    set_option(link->near, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(link->far, IPPROTO_TCP, TCP_NODELAY, 1);
}

struct link *link_open(void)
{
    struct link *link = link_new();
    link_connect(link);
    return link;
}

void link_expect(struct link *link, const void *bytes, size_t size)
{
    CHECK_THAT(link->written + size - link->received, <=, sizeof link->expected);
    for (size_t i = 0; i < size; i++)
        link->expected[link->written++ % sizeof link->expected] = ((const char *)bytes)[i];
}

const char *link_next_record(struct link *link)
{
    snprintf(link->record, sizeof link->record, "%07u\n",
             (unsigned)(link->written / RECORD_SIZE % 10000000));
    link_expect(link, link->record, RECORD_SIZE);
    return link->record;
}

void link_write(struct link *link, int records)
{
    for (int i = 0; i < records; i++) {
        if (i % RECORDS_IN_FLIGHT == 0)
            link_receive(link);
        CHECK_THAT(write(link->near, link_next_record(link), RECORD_SIZE), ==, RECORD_SIZE);
    }
}

bool link_is_held(const struct link *link, enum place place)
{
    return socket_is_held(link->near, link->written, place);
}

void link_hold(struct link *link, enum place place)
{
    double deadline = deadline_from_now();
    link_write(link, BURST_RECORDS);
    while (!link_is_held(link, place)) {
        check_deadline(deadline, place == IN_QUEUE ? "no write was queued" : "no write was held");
        link_write(link, RECORDS_IN_FLIGHT);
    }
}

/* False at the end of the stream, which may be a reset. */
static bool receive(struct link *link)
{
    char bytes[4096] = {0};
    long count;
    while ((count = RAW(recvfrom, link->far, bytes, sizeof bytes, MSG_DONTWAIT)) > 0) {
        for (long i = 0; i < count; i++, link->received++) {
            if (link->received == link->written ||
                bytes[i] != link->expected[link->received % sizeof link->expected])
                fail("byte %llu of the stream is wrong", (unsigned long long)link->received);
        }
    }
    raw_set_option(link->far, IPPROTO_TCP, TCP_QUICKACK, 1);
    return count == -EAGAIN;
}

void link_receive(struct link *link)
{
    receive(link);
}

static void await_input(const struct link *link, double deadline)
{
    check_deadline(deadline, "the stream has stalled");
    MUST(poll(&(struct pollfd){.fd = link->far, .events = POLLIN}, 1, 100));
}

static void check_nothing_is_lost(const struct link *link)
{
    if (link->received < link->written)
        fail("the last %llu bytes are lost", (unsigned long long)(link->written - link->received));
}

void link_receive_all(struct link *link)
{
    for (double deadline = deadline_from_now(); receive(link) && link->received < link->written;)
        await_input(link, deadline);
    check_nothing_is_lost(link);
}

void link_receive_end(struct link *link)
{
    for (double deadline = deadline_from_now(); receive(link);)
        await_input(link, deadline);
    check_nothing_is_lost(link);
}
