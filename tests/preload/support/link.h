/*
 * A loopback connection with both ends in the test's hands. `fd` is the program's end, made and
 * used through libc. `peer` is touched only by raw system calls, so looking at it flushes nothing.
 *
 * Each link carries its own endless text, which the peer checks byte by byte. Links lie in shared
 * memory, so that processes can take turns at one text.
 */
#ifndef LINK_H
#define LINK_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    SMALL = 10,          /* bytes of an ordinary write */
    BURST = 8,           /* writes */
    LARGE = 6000,        /* bytes: more than WRITEFOLD_SMALL */
    LONGEST = 256 << 10, /* bytes that one call of upcoming() gives */
};

/* The kernel gives up on a cork after 200 ms. */
#define CORK_LASTS_MS 150

/* By default a link is IPv4, accepted, blocking and has TCP_NODELAY. */
enum link_option {
    LINK_IPV6 = 1,
    LINK_CONNECTED = 2,
    LINK_NONBLOCKING = 4,
    LINK_NAGLE = 8,
    LINK_NARROW = 16, /* small kernel buffers, which soon fill */
    LINK_UNIX = 32,
};

struct link {
    int fd;
    int peer;
    unsigned options;
    size_t text_start;
    _Atomic size_t written;
    _Atomic size_t received;
    _Atomic long writes;
    _Atomic bool was_held;
};

struct link *link_open(unsigned options);
/* link_open() in steps: the peer alone, then a listener, then the connection. */
struct link *link_new(unsigned options);
int listen_on(unsigned options, in_port_t port);
bool link_is_unix(const struct link *link);
/* An unconnected one, of the link's kind. */
int link_socket(const struct link *link, int flags);
void link_connect(struct link *link);
void peer_dial(struct link *link, int listener);
void link_accept(struct link *link, int listener);
struct link *link_from(int listener);
/* Connects the link's existing socket to a new peer. */
void link_dial(struct link *link, int listener);

/* The text from where the program has got to, and the way to move on in it. */
char *upcoming(const struct link *link);
void advance(struct link *link, size_t size);
/* Both at once, for a write that will take all `size` bytes. */
char *next_bytes(struct link *link, size_t size);

void put(struct link *link, size_t size);
void put_on(struct link *link, int fd, size_t size);
void put_burst(struct link *link);
/* Writes a burst, and tells whether the shim is seen to hold it; true without the shim. */
bool begins_to_hold(struct link *link);
/* Writes bursts until the shim is seen to hold one; without the shim, writes one. */
void hold(struct link *link);
/* That, until the burst is in the queue and not in the kernel, if the mode has a queue. */
void hold_in_queue(struct link *link);
/* That, for a socket that must not use the queue: TCP holds in the kernel, and Unix goes direct. */
void hold_shared(struct link *link);
void hold_beside_raw_code(struct link *link);
/* The shim's count of such writes. */
long held_in_kernel(void);
/* Bytes of a TCP link that neither the peer nor the kernel has. */
size_t queued(struct link *link);
struct link *link_holding(unsigned options);
/* By default the shim holds nothing until merging would have paid for a writer. */
void earn_a_writer(void);
/* Writes without blocking until the kernel refuses. */
void fill(struct link *link);
/* Makes the shim hand over what it holds, by asking for the length of the kernel's queue. */
void flush(struct link *link);

#endif
