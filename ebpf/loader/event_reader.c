#include "ebpf/loader/event_reader.h"

#include "cli/support/complain.h"
#include "programs.skel.h"

#include <errno.h>
#include <string.h>

/* Besides sockets, the observer follows threads and processes. */
#define SPARE_ENTRIES 16384

static void inspect(void *context, uint32_t process, uint64_t address,
                    struct inspection *inspection)
{
    struct event_reader *reader = context;
    const struct tracer *tracer = reader->tracer;
    for (size_t i = 0; i < tracer->process_count; i++) {
        if (tracer->processes[i].global_pid == process)
            inspect_process(tracer->processes[i].pid, address, &reader->searched, inspection);
    }
}

/* One ring's worth at a time, or a busy server would keep the reading from ever ending. */
static int take(void *context, void *event, size_t size)
{
    struct event_reader *reader = context;
    if (size >= sizeof(struct event))
        observer_take(reader->observer, event);
    return --reader->left ? 0 : -EAGAIN;
}

bool event_reader_start(struct event_reader *reader, const struct tracer *tracer,
                        size_t most_sockets)
{
    reader->tracer = tracer;
    reader->ring = ring_buffer__new(bpf_map__fd(tracer->programs->maps.events), take, reader, NULL);
    if (!reader->ring) {
        complain("cannot map the kernel's ring of events: %s", strerror(errno));
        return false;
    }
    reader->observer = observer_new(most_sockets + SPARE_ENTRIES, inspect, reader);
    tracer->programs->bss->streams_events = true;
    return true;
}

const struct forecast *event_reader_read(struct event_reader *reader)
{
    reader->left = EVENT_RING_BYTES / sizeof(struct event);
    ring_buffer__consume(reader->ring);
    return observer_forecast(reader->observer);
}

void event_reader_stop(struct event_reader *reader)
{
    reader->tracer->programs->bss->streams_events = false;
}

void event_reader_free(struct event_reader *reader)
{
    ring_buffer__free(reader->ring);
    observer_free(reader->observer);
    searched_code_free(&reader->searched);
}
