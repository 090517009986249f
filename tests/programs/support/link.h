/*
 * A loopback connection whose two ends a program keeps. The program writes to the near end as any
 * other would. All else is done by system calls that no hook sees, so looking flushes nothing.
 * Only one thread or process at a time may use a link. A wrong byte ends the process.
 */
#ifndef LINK_H
#define LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_SIZE 8

/* Where the shim keeps bytes that the program has written. */
enum place {
    IN_QUEUE = 1,
    IN_KERNEL = 2,
    ANYWHERE = IN_QUEUE | IN_KERNEL,
};

struct link {
    int near;
    int far;
    uint64_t written;
    uint64_t received;
    char record[RECORD_SIZE + 1];
    char expected[1 << 20]; /* a ring */
};

/* Only the far end exists so far. A forked child shares the link's memory with its parent. */
struct link *link_new(void);
void link_connect(struct link *link);
/* Both of those. */
struct link *link_open(void);

/* The caller is about to write these bytes, or the record that is returned. */
void link_expect(struct link *link, const void *bytes, size_t size);
const char *link_next_record(struct link *link);
/* Each record is one write(). */
void link_write(struct link *link, int records);

bool link_is_held(const struct link *link, enum place place);
/* Writes a burst, and goes on until the last bytes are held. It fails if they never are. */
void link_hold(struct link *link, enum place place);

/* These compare what has arrived, all that was written, and that and then the end of the stream. */
void link_receive(struct link *link);
void link_receive_all(struct link *link);
void link_receive_end(struct link *link);

/* Whether a TCP socket that has been given `written` bytes in all has its last ones there. */
bool socket_is_held(int fd, uint64_t written, enum place place);
unsigned socket_packets_sent(int fd);

double seconds_now(void);
/* For a loop that waits: it fails with this message once the deadline has passed. */
double deadline_from_now(void);
void check_deadline(double deadline, const char *message);

#endif
