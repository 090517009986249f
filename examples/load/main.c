/* The fan-out load client: one publisher and many viewers, on one thread. */
#include "common/net.h"
#include "load/publisher.h"
#include "measure/clock.h"
#include "measure/result.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

/* Few enough that the publisher is never kept waiting for long. */
#define EVENTS_MAX 32
#define READ_SIZE (256 * 1024)
#define WATCHDOG_MILLISECONDS 100

struct viewer {
    struct buffer partial; /* the start of a delivery that is not complete yet */
    uint64_t next;
    int fd;
};

struct session {
    struct options options;
    struct messages messages;
    struct publisher publisher;
    struct result result;
    struct latency handshakes;
    struct viewer *viewers;
    uint8_t *scratch;
    int epoll;
};

static volatile sig_atomic_t stopping;

static void note_stop(int number)
{
    stopping = true;
    signal(number, SIG_DFL);
}

static int join(struct session *session, bool as_publisher)
{
    const struct options *options = &session->options;
    int fd = net_connect(options->address, session->handshakes.count ? 0 : options->timeout);
    uint64_t microseconds = nanoseconds_of(options->timeout) / 1000;
    struct timeval timeout = {(time_t)(microseconds / 1000000), (long)(microseconds % 1000000)};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);

    uint64_t start = clock_now();
    options->protocol->join(fd, as_publisher);
    latency_record(&session->handshakes, clock_now() - start);
    return fd;
}

static void connect_all(struct session *session)
{
    const struct options *options = &session->options;
    messages_init(&session->messages, options->protocol, options->size);
    session->scratch = allocate(1, session->messages.delivered_size + READ_SIZE);
    session->viewers = allocate(options->viewers, sizeof *session->viewers);
    session->epoll = net_epoll();
    for (unsigned i = 0; i < options->viewers; i++) {
        struct viewer *viewer = &session->viewers[i];
        viewer->fd = join(session, false);
        net_watch(session->epoll, EPOLL_CTL_ADD, viewer->fd, EPOLLIN, viewer);
    }
    publisher_init(&session->publisher, options, &session->messages, join(session, true),
                   session->epoll);
}

static void receive(struct session *session, struct viewer *viewer)
{
    size_t index = (size_t)(viewer - session->viewers);
    size_t delivered_size = session->messages.delivered_size;
    uint8_t *fresh = session->scratch + delivered_size;
    ssize_t size = recv(viewer->fd, fresh, READ_SIZE, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= 0)
        errx(EXIT_FAILURE, "viewer %zu: the connection ended before message %" PRIu64 ": %s", index,
             viewer->next, size < 0 ? strerror(errno) : "closed by the server");

    uint64_t now = clock_now();
    uint8_t *data = fresh - viewer->partial.length, *end = fresh + size;
    if (viewer->partial.length > 0)
        memcpy(data, viewer->partial.data, viewer->partial.length);
    for (; data < end; data += delivered_size) {
        if (viewer->next == session->publisher.next)
            errx(EXIT_FAILURE, "viewer %zu: received more than was published", index);
        if ((size_t)(end - data) < delivered_size)
            break;
        messages_check(&session->messages, index, viewer->next, data);
        latency_record(&session->result.latency,
                       now - publisher_due_time(&session->publisher, viewer->next++));
        session->result.deliveries++;
    }
    viewer->partial.length = 0;
    buffer_append(&viewer->partial, data, (size_t)(end - data));
    session->result.bytes += (uint64_t)size;
}

/* False if no viewer had anything. */
static bool receive_ready(struct session *session)
{
    struct epoll_event events[EVENTS_MAX];
    uint64_t bytes_before = session->result.bytes;
    int count = epoll_wait(session->epoll, events, EVENTS_MAX, WATCHDOG_MILLISECONDS);
    if (count < 0 && errno != EINTR)
        err(EXIT_FAILURE, "epoll_wait");
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            receive(session, events[i].data.ptr);
    return session->result.bytes > bytes_before;
}

static void fail_as_lost(const struct session *session)
{
    unsigned index = 0;
    while (session->viewers[index].next == session->publisher.next)
        index++;
    errx(EXIT_FAILURE, "viewer %u: message %" PRIu64 " is lost: nothing came for %g s", index,
         session->viewers[index].next, session->options.timeout);
}

static uint64_t packets_so_far(const struct session *session)
{
    uint64_t packets = 0;
    for (unsigned i = 0; i < session->options.viewers; i++)
        packets += net_packets_received(session->viewers[i].fd);
    return packets;
}

/* Publishes for `seconds`, and then waits until every viewer has everything. */
static void run(struct session *session, double seconds)
{
    const struct options *options = &session->options;
    struct publisher *publisher = &session->publisher;
    struct result *result = &session->result;
    uint64_t packets_before = packets_so_far(session);

    result_begin(result, options->server);
    uint64_t last_progress = clock_now();
    publisher_start(publisher, last_progress, seconds);
    for (bool progressed = true;; progressed = receive_ready(session)) {
        uint64_t now = clock_now();
        if (progressed || result->deliveries == result->published * options->viewers)
            last_progress = now;
        else if (now - last_progress > nanoseconds_of(options->timeout))
            fail_as_lost(session);

        if (stopping)
            publisher->finished = true;
        publisher_step(publisher, now, result->deliveries / options->viewers);
        result->published = publisher->next - publisher->first;
        if (publisher->finished && result->deliveries == result->published * options->viewers)
            break;
    }
    result_end(result);
    result->packets = packets_so_far(session) - packets_before;
}

static void run_and_report(struct session *session)
{
    run(session, session->options.seconds);
    result_print(&session->result, &session->handshakes, session->options.json);
}

int main(int argc, char **argv)
{
    static struct session session;
    struct options *options = &session.options;
    options_parse(options, argc, argv);
    net_raise_file_limit();
    connect_all(&session);

    struct sigaction stop = {.sa_handler = note_stop};
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    if (options->warmup > 0)
        run(&session, options->warmup);
    if (!options->runs_from_input)
        run_and_report(&session);
    while (options->runs_from_input && !stopping && options_read_run(options))
        run_and_report(&session);
    return EXIT_SUCCESS;
}
