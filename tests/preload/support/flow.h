/*
 * Datagrams from one socket of the program to one receiver, as link.h has it for a stream. The
 * receiver is touched only by raw system calls, and checks each datagram's size, bytes and place.
 */
#ifndef FLOW_H
#define FLOW_H

#include "tests/support/loopback.h"

#include <sys/socket.h>

enum {
    MOST_UNRECEIVED = 1024,
};

/* By default a flow is IPv4, and its socket is connected. */
enum flow_option {
    FLOW_IPV6 = 1,
    FLOW_UNCONNECTED = 2,
    FLOW_OPTIONS = 4,
};

struct flow {
    int fd;
    int receiver;
    int family;
    bool is_connected;
    uint16_t port;
    union address address;
    socklen_t address_size;
    _Atomic long sent;
    _Atomic long received;
    long messages; /* in which those arrived */
    /* For each datagram, by its number. */
    uint16_t sizes[MOST_UNRECEIVED];
    uint8_t service_types[MOST_UNRECEIVED]; /* as it arrived, over IPv4 */
};

struct flow *flow_open(unsigned options);
/* From the socket of `other` to a new receiver. */
struct flow *flow_beside(const struct flow *other);

/* The bytes of the next datagram, which the receiver expects from now on. */
char *next_datagram(struct flow *flow, size_t size);
/* By a call of WRITE_CALLS that takes the address, if the flow needs it. */
void put_datagram(struct flow *flow, size_t size);
void put_datagrams(struct flow *flow, int count, size_t size);
/* Sends small ones until the shim is seen to hold some; without the shim, sends a burst. */
void hold_datagrams(struct flow *flow);
struct flow *flow_holding(unsigned options);
/* As flush() does for a link. */
void flush_datagrams(const struct flow *flow);

/* Reads and checks what has arrived; returns how many datagrams have not. */
long unreceived(struct flow *flow);
/* All arrive with no more help from the program. */
void expect_received(struct flow *flow);
/* That holds for a burst too, and none of it is held. */
void expect_direct_datagrams(struct flow *flow);

#endif
