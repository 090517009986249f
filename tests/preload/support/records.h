/* For several sources that write to one socket: each write says whose it is, and which. */
#ifndef RECORDS_H
#define RECORDS_H

#include "link.h"

enum {
    MOST_SOURCES = 8,
};

/* For very many. A Unix socket takes only a few hundred writes, so there a thread reads along. */
struct link *link_for_records(void);
/* Safe in a signal handler. A source must not be used by two threads, or interrupt itself. */
void put_record(struct link *link, int source, size_t size);
long records_of(int source);
/* Closes the link. The peer must get every record whole, and each source's in order. */
void finish_records(struct link *link);

#endif
