/*
 * Datagrams from each actor's own sockets to receivers of its own. It reads those by raw system
 * calls, and each must get exactly the datagrams whose sends succeeded, in their order.
 */
#include "actor.h"
#include "tests/support/loopback.h"
#include "tests/support/raw.h"

#include <poll.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    RECEIVERS = 3,
    /* So that a default receive buffer never overflows. */
    MOST_UNREAD = 40,
    LONGEST = 1500,
    TOO_LONG = 66000,
    MOST_IN_A_RUN = 24,
};

struct datagram {
    size_t start; /* in the pattern */
    size_t length;
    int hop_limit; /* or 0 for the default */
};

struct receiver {
    int fd;
    uint16_t port;
    size_t unread;
    struct datagram due[MOST_UNREAD];
};

static struct sender {
    int fd;
    int family;
    struct receiver *peer; /* to which it is connected, or NULL */
    struct receiver receivers[RECEIVERS];
} senders[ACTORS_MAX];

static int level_of(const struct sender *sender)
{
    return sender->family == AF_INET6 ? IPPROTO_IPV6 : IPPROTO_IP;
}

static void open_sender(struct sender *sender)
{
    sender->fd = MUST(socket(sender->family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sender->peer = NULL;
    loopback_take_port(sender->fd, sender->family);
}

static void open_all(struct actor *actor, struct sender *sender)
{
    sender->family = actor->index % 2 && board->has_ipv6 ? AF_INET6 : AF_INET;
    open_sender(sender);
    for (struct receiver *each = sender->receivers; each < sender->receivers + RECEIVERS; each++) {
        each->fd = MUST(socket(sender->family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        each->port = loopback_take_port(each->fd, sender->family);
        set_option(each->fd, level_of(sender),
                   sender->family == AF_INET6 ? IPV6_RECVHOPLIMIT : IP_RECVTTL, 1);
    }
}

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static void receive_all(struct actor *actor, struct receiver *receiver)
{
    /* No hook sees the wait below. Were it often left to the writer, the shim would stop holding.
     */
    if (!one_in(&actor->dice, 30))
        poll(NULL, 0, 0);
    for (const struct datagram *due = receiver->due; receiver->unread; due++, receiver->unread--) {
        union control control = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){actor->scratch, TOO_LONG},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        long length = RAW(recvmsg, receiver->fd, &message, 0);
        int hop_limit;
        memcpy(&hop_limit, CMSG_DATA(&control.header), sizeof hop_limit);
        if (length != (long)due->length ||
            memcmp(actor->scratch, board->pattern + due->start, due->length) != 0)
            actor_fail(actor, "a datagram is wrong or out of order");
        if (due->hop_limit ? hop_limit != due->hop_limit : hop_limit <= RECEIVERS)
            actor_fail(actor, "a datagram has another's control data");
    }
}

static ssize_t send_somehow(struct actor *actor, const struct sender *sender,
                            const struct receiver *receiver, struct datagram datagram)
{
    unsigned char *bytes = memcpy(actor->scratch, board->pattern + datagram.start, datagram.length);
    size_t cut = roll_below(&actor->dice, datagram.length + 1);
    struct iovec parts[] = {{bytes, cut}, {bytes + cut, datagram.length - cut}};
    union address to;
    socklen_t to_size = loopback_address(&to, sender->family, receiver->port);
    struct mmsghdr many = {.msg_hdr = {&to, to_size, parts, 2}};
    union control control = {.header = {CMSG_LEN(sizeof(int)), level_of(sender),
                                        sender->family == AF_INET6 ? IPV6_HOPLIMIT : IP_TTL}};
    memcpy(CMSG_DATA(&control.header), &datagram.hop_limit, sizeof(int));
    if (datagram.hop_limit) {
        many.msg_hdr.msg_control = &control;
        many.msg_hdr.msg_controllen = sizeof control;
    }

    uint64_t way = roll_below(&actor->dice, 30);
    if (way == 0)
        return sendmmsg(sender->fd, &many, 1, 0) < 0 ? -1 : (ssize_t)many.msg_len;
    if (way == 1)
        return sendmsg(sender->fd, &many.msg_hdr, MSG_CONFIRM);
    if (way < 8 || datagram.hop_limit)
        return sendmsg(sender->fd, &many.msg_hdr, 0);
    if (way < 12 || receiver != sender->peer)
        return sendto(sender->fd, bytes, datagram.length, 0, &to.any, to_size);
    if (way < 18 && datagram.length)
        return writev(sender->fd, parts, 2);
    return way < 24 ? write(sender->fd, bytes, datagram.length)
                    : send(sender->fd, bytes, datagram.length, MSG_NOSIGNAL);
}

static size_t roll_length(struct dice *dice)
{
    static const size_t odd_ones[] = {0, 1, LONGEST, TOO_LONG};
    return one_in(dice, 5) ? odd_ones[roll_below(dice, COUNT_OF(odd_ones))]
                           : roll_between(dice, 1, LONGEST);
}

static void change_socket(struct actor *actor, struct sender *sender)
{
    int old = sender->fd;
    switch (roll_below(&actor->dice, 3)) {
    case 0:
        sender->peer = &sender->receivers[roll_below(&actor->dice, RECEIVERS)];
        loopback_connect(old, sender->family, sender->peer->port);
        return;
    case 1:
        sender->fd = MUST(dup(old));
        break;
    default:
        open_sender(sender);
    }
    observe_call(actor, "close of a UDP socket", close(old));
}

/* A run in which the receiver, the length and the control data each change now and then. */
void send_datagrams(struct actor *actor, struct connection *connection)
{
    (void)connection;
    struct dice *dice = &actor->dice;
    struct sender *sender = &senders[actor->index];
    if (!sender->family)
        open_all(actor, sender);
    if (one_in(dice, 20))
        change_socket(actor, sender);

    struct receiver *receiver = NULL;
    struct datagram datagram = {.length = roll_length(dice)};
    /* Steady runs too, or the shim would find that holding does not pay. */
    uint64_t calm = one_in(dice, 3) ? 1 : 10;
    for (uint64_t left = roll_between(dice, 1, MOST_IN_A_RUN); left; left--) {
        if (!receiver || one_in(dice, 3 * calm))
            receiver = &sender->receivers[roll_below(dice, RECEIVERS)];
        if (one_in(dice, 8 * calm))
            datagram.length = roll_length(dice);
        if (one_in(dice, 12 * calm))
            datagram.hop_limit = (int)roll_below(dice, RECEIVERS + 1);
        if (receiver->unread == MOST_UNREAD)
            receive_all(actor, receiver);
        datagram.start = roll_below(dice, PATTERN_PERIOD);
        ssize_t sent = send_somehow(actor, sender, receiver, datagram);
        observe_call(actor, "the send of a datagram", sent);
        /* The buffer is the program's again. */
        memset(actor->scratch, 0, datagram.length);
        if (sent >= 0)
            receiver->due[receiver->unread++] = datagram;
    }
}
