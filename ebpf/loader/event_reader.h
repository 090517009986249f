/* Reads the ring of events into an observer, and inspects the processes that it asks about. */
#ifndef WRITEFOLD_LOADER_EVENT_READER_H
#define WRITEFOLD_LOADER_EVENT_READER_H

#include "ebpf/loader/inspection.h"
#include "ebpf/loader/tracer.h"

struct event_reader {
    const struct tracer *tracer;
    struct ring_buffer *ring;
    struct observer *observer;
    struct searched_code searched;
    size_t left; /* in this reading */
};

/* The BPF programs make events from now on. Complains of a failure. */
bool event_reader_start(struct event_reader *reader, const struct tracer *tracer,
                        size_t most_sockets);
/* Follows a census. Gives all that has been counted since the start. */
const struct forecast *event_reader_read(struct event_reader *reader);
/* Events cost the traced process time, and are of no use once it is known to have the shim. */
void event_reader_stop(struct event_reader *reader);
void event_reader_free(struct event_reader *reader);

#endif
