#include "clients.h"

#include "tests/support/loopback.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    EVENTS_MAX = 256,
    NARROW_BUFFER = 8192,
};

struct client {
    struct stream *stream; /* NULL once it has left for good */
    int fd;
    bool reads;
    bool dismissed;
    uint64_t received;
};

struct tally tally;

static struct board *board;
static struct client *clients;
static int epoll;
static bool flooded_stall, closing;

static _Noreturn void client_fail(const struct client *client, const char *what)
{
    fail("seed %" PRIu64 ", stream %td, %" PRIu64 " bytes received of %" PRIu64 " written: %s",
         board->seed, client->stream - board->streams, client->received,
         (uint64_t)client->stream->written, what);
}

static void start_reading(struct client *client)
{
    if (!client->reads)
        epoll_watch(epoll, client->fd, EPOLLIN, (uint64_t)(client - clients));
    client->reads = true;
}

static void take_seat(struct client *client)
{
    uint32_t index = (uint32_t)tally.opened++;
    struct stream *stream = &board->streams[index];
    stream->seat = (uint32_t)(client - clients);
    stream->flooded = stream->seat % FLOODED_ONE_IN == 0;
    *client = (struct client){.stream = stream, .fd = stream_socket(AF_INET)};
    if (stream->flooded)
        narrow_window(client->fd, NARROW_BUFFER);
    loopback_connect(client->fd, AF_INET, board->port);
    MUST(send(client->fd, &index, sizeof index, MSG_NOSIGNAL));
    if (!stream->flooded || !flooded_stall)
        start_reading(client);
}

static void leave_seat(struct client *client)
{
    close_with_reset(client->fd);
    client->stream = NULL;
    if (!closing)
        take_seat(client);
}

static void dismiss(struct client *client)
{
    if (!client->dismissed)
        MUST(send(client->fd, "", 1, MSG_NOSIGNAL));
    client->dismissed = true;
    start_reading(client);
}

static void note_latency(const struct client *client)
{
    struct stream *stream = client->stream;
    uint64_t end = stream->timed_end;
    if (!end || client->received < end || stream->flooded)
        return;
    latency_record(&tally.latency, clock_now() - stream->timed_since);
    stream->timed_end = 0;
}

static void receive(struct client *client)
{
    static unsigned char buffer[READ_MAX];
    ssize_t length = recv(client->fd, buffer, sizeof buffer, MSG_DONTWAIT);
    if (length < 0)
        client_fail(client, strerror(errno));
    if (length == 0) {
        if (!client->dismissed || client->received != client->stream->written)
            client_fail(client, "the stream ended at the wrong place");
        tally.ended_whole++;
        leave_seat(client);
        return;
    }
    if (memcmp(buffer, stream_bytes(board, client->stream, client->received), (size_t)length) != 0)
        client_fail(client, "the next bytes are wrong");
    client->received += (uint64_t)length;
    tally.bytes += (uint64_t)length;
    note_latency(client);
}

void clients_open(struct board *shared, bool stall)
{
    board = shared;
    flooded_stall = stall;
    clients = allocate_zeroed(board->seats, sizeof *clients);
    epoll = MUST(epoll_create1(EPOLL_CLOEXEC));
    for (size_t seat = 0; seat < board->seats; seat++) {
        take_seat(&clients[seat]);
        /* A full accept queue would cost a second's wait for each SYN that it dropped. */
        while (tally.opened - board->greeted > EVENTS_MAX / 4)
            clients_read();
    }
}

void clients_read(void)
{
    struct epoll_event events[EVENTS_MAX];
    int count = MUST(epoll_wait(epoll, events, EVENTS_MAX, 1));
    for (int i = 0; i < count; i++)
        receive(&clients[events[i].data.u64]);
}

void clients_churn(struct dice *dice)
{
    struct client *client = &clients[roll_below(dice, board->seats)];
    bool resets = one_in(dice, 3);
    if (!client->stream->written || client->dismissed)
        return;
    if (resets) {
        tally.reset++;
        leave_seat(client);
    } else {
        dismiss(client);
    }
}

bool clients_are_served(void)
{
    if (board->greeted != tally.opened)
        return false;
    for (const struct client *client = clients; client < clients + board->seats; client++) {
        if (client->dismissed || (client->reads && client->received != client->stream->owed))
            return false;
    }
    return true;
}

uint64_t clients_stalled(void)
{
    uint64_t count = 0;
    for (size_t seat = 0; seat < board->seats; seat++)
        count += !clients[seat].reads && clients[seat].stream->met_back_pressure;
    return count;
}

void clients_dismiss_all(void)
{
    closing = true;
    for (size_t seat = 0; seat < board->seats; seat++)
        dismiss(&clients[seat]);
}

bool clients_are_gone(void)
{
    return tally.ended_whole + tally.reset == tally.opened;
}
