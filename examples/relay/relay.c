/*
 * A WebSocket fan-out relay with the habit that writefold cures: each media frame leaves as three
 * messages, a send call each, on sockets with TCP_NODELAY. With --batch it gathers them by hand,
 * which is the best that the shim can hope to match.
 */
#include "common/arguments.h"
#include "common/net.h"
#include "common/websocket.h"
#include "relay/client.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define EVENTS_MAX 256
#define FRAME_MAX (1024 * 1024)
#define CLOSE_PROTOCOL_ERROR 1002
#define CLOSE_UNSUPPORTED 1003
#define CLOSE_TOO_BIG 1009

static const char usage[] =
    "Usage: relay [OPTION]...\n"
    "Sends each message of a client at " PUBLISHER_PATH " to all other WebSocket clients.\n\n"
    "  --address A  IPv4 address to listen on (" LOOPBACK ")\n"
    "  --port N     port to listen on (a free one, which it prints)\n"
    "  --batch      one send a viewer for all frames that arrived together\n"
    "  --nagle      do not set TCP_NODELAY\n";

struct relay {
    struct client **viewers;
    size_t viewer_count;
    size_t viewer_room;
    struct buffer outgoing; /* encoded frames that no viewer has been sent yet */
    struct buffer reply;
    int epoll;
    int listener;
    bool batch;
    bool nagle;
};

static volatile sig_atomic_t stopping;

static void add_viewer(struct relay *relay, struct client *client)
{
    if (relay->viewer_count == relay->viewer_room) {
        relay->viewer_room = 2 * relay->viewer_room + 1;
        relay->viewers = realloc(relay->viewers, relay->viewer_room * sizeof(struct client *));
        if (!relay->viewers)
            errx(EXIT_FAILURE, "out of memory");
    }
    client->viewer_index = relay->viewer_count;
    relay->viewers[relay->viewer_count++] = client;
}

static void remove_client(struct relay *relay, struct client *client)
{
    if (client->role == HANDSHAKE_VIEWER) {
        struct client *last = relay->viewers[--relay->viewer_count];
        last->viewer_index = client->viewer_index;
        relay->viewers[last->viewer_index] = last;
    }
    client_close(client);
    /* A descriptor is free now, if accepting had stopped for want of one. */
    net_watch(relay->epoll, EPOLL_CTL_MOD, relay->listener, EPOLLIN, NULL);
}

static void broadcast_message_by_message(struct relay *relay)
{
    const uint8_t *stamp_notice = relay->outgoing.data;
    const uint8_t *size_notice = stamp_notice + MEDIA_NOTICE_SIZE;
    const uint8_t *frame = size_notice + MEDIA_NOTICE_SIZE;
    for (size_t i = 0; i < relay->viewer_count; i++) {
        client_send(relay->viewers[i], stamp_notice, MEDIA_NOTICE_SIZE);
        client_send(relay->viewers[i], size_notice, MEDIA_NOTICE_SIZE);
        client_send(relay->viewers[i], frame, relay->outgoing.length - 2 * MEDIA_NOTICE_SIZE);
    }
    relay->outgoing.length = 0;
}

static void broadcast_batch(struct relay *relay)
{
    for (size_t i = 0; i < relay->viewer_count; i++)
        client_send(relay->viewers[i], relay->outgoing.data, relay->outgoing.length);
    relay->outgoing.length = 0;
}

static bool close_with(struct relay *relay, uint16_t status)
{
    uint16_t payload = htons(status);
    websocket_append_from_server(&relay->reply, WEBSOCKET_CLOSE, &payload, sizeof payload);
    return false;
}

/* This and the next two return false when the connection is to end. */
static bool take_message(struct relay *relay, struct client *client, unsigned opcode,
                         const uint8_t *payload, size_t size)
{
    switch (opcode) {
    case WEBSOCKET_TEXT:
    case WEBSOCKET_BINARY:
        if (client->role != HANDSHAKE_PUBLISHER)
            return true;
        if (size < MEDIA_STAMP_SIZE)
            return close_with(relay, CLOSE_UNSUPPORTED);
        media_append(&relay->outgoing, payload, size);
        if (!relay->batch)
            broadcast_message_by_message(relay);
        return true;
    case WEBSOCKET_PING:
        websocket_append_from_server(&relay->reply, WEBSOCKET_PONG, payload, size);
        return true;
    case WEBSOCKET_PONG:
        return true;
    case WEBSOCKET_CLOSE:
        websocket_append_from_server(&relay->reply, WEBSOCKET_CLOSE, payload, size);
        return false;
    default:
        return close_with(relay, CLOSE_PROTOCOL_ERROR);
    }
}

static bool take_messages(struct relay *relay, struct client *client)
{
    struct buffer *input = &client->input;
    struct websocket_header header;
    size_t taken = 0;
    while (websocket_parse_header(input->data + taken, input->length - taken, &header)) {
        if (!header.masked)
            return close_with(relay, CLOSE_PROTOCOL_ERROR);
        if (!header.final)
            return close_with(relay, CLOSE_UNSUPPORTED);
        if (header.payload_size > FRAME_MAX)
            return close_with(relay, CLOSE_TOO_BIG);
        if (input->length - taken - header.size < header.payload_size)
            break;
        uint8_t *payload = input->data + taken + header.size;
        websocket_toggle_mask(payload, header.payload_size);
        if (!take_message(relay, client, header.opcode, payload, header.payload_size))
            return false;
        taken += header.size + header.payload_size;
    }
    buffer_consume(input, taken);
    return true;
}

static bool take_input(struct relay *relay, struct client *client)
{
    if (client->role == HANDSHAKE_INCOMPLETE) {
        client->role = handshake_answer(&client->input, &relay->reply);
        if (client->role == HANDSHAKE_INCOMPLETE || client->role == HANDSHAKE_REFUSED)
            return client->role == HANDSHAKE_INCOMPLETE;
        if (client->role == HANDSHAKE_VIEWER)
            add_viewer(relay, client);
    }
    return take_messages(relay, client);
}

static void serve(struct relay *relay, struct client *client, uint32_t events)
{
    if (events & EPOLLOUT)
        client_send_unsent(client);
    if (events == EPOLLOUT)
        return;

    bool stays = client_receive(client) && (!client->input.length || take_input(relay, client));
    if (relay->reply.length > 0)
        client_send(client, relay->reply.data, relay->reply.length);
    relay->reply.length = 0;
    if (relay->outgoing.length > 0)
        broadcast_batch(relay);
    if (!stays)
        remove_client(relay, client);
}

static void accept_client(struct relay *relay)
{
    int fd = accept4(relay->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        if (!relay->nagle)
            net_no_delay(fd);
        client_open(relay->epoll, fd);
    } else if (errno == EMFILE) {
        warn("accepting no more until a client leaves");
        net_watch(relay->epoll, EPOLL_CTL_MOD, relay->listener, 0, NULL);
    }
}

static void note_stop(int number)
{
    (void)number;
    stopping = true;
}

/* Ends by returning from main, so that the shim flushes and prints its summary. */
static void run(struct relay *relay)
{
    sigset_t stop_signals, while_waiting;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop_signals, &while_waiting);

    while (!stopping) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_pwait(relay->epoll, events, EVENTS_MAX, -1, &while_waiting);
        if (count < 0 && errno != EINTR)
            err(EXIT_FAILURE, "epoll_pwait");
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                serve(relay, events[i].data.ptr, events[i].events);
            else
                accept_client(relay);
        }
    }
}

static struct sockaddr_in parse_options(struct relay *relay, int argc, char **argv)
{
    static const struct option options[] = {
        {"address", required_argument, NULL, 'a'}, {"port", required_argument, NULL, 'p'},
        {"batch", no_argument, NULL, 'b'},         {"nagle", no_argument, NULL, 'n'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    const char *host = LOOPBACK;
    unsigned port = 0;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'a':
            host = optarg;
            break;
        case 'p':
            port = count_argument("--port", optarg, 0, UINT16_MAX);
            break;
        case 'b':
            relay->batch = true;
            break;
        case 'n':
            relay->nagle = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            errx(EXIT_USAGE, "--help lists the options");
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument \"%s\"", argv[optind]);
    return net_address(host, port);
}

int main(int argc, char **argv)
{
    static struct relay relay;
    struct sockaddr_in address = parse_options(&relay, argc, argv);
    signal(SIGINT, note_stop);
    signal(SIGTERM, note_stop);
    net_raise_file_limit();
    relay.epoll = net_epoll();
    relay.listener = net_listen(address);
    net_watch(relay.epoll, EPOLL_CTL_ADD, relay.listener, EPOLLIN, NULL);
    run(&relay);
    return EXIT_SUCCESS;
}
