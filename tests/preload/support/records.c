#include "records.h"

#include "scenario.h"
#include "tasks.h"
#include "tests/support/own_shim.h"
#include "tests/support/raw.h"
#include "text.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

struct header {
    uint16_t source;
    uint16_t size;
    uint32_t sequence;
};

static atomic_long records[MOST_SOURCES];
static long seen[MOST_SOURCES];
static pthread_t reader;

long records_of(int source)
{
    return atomic_load_explicit(&records[source], memory_order_relaxed);
}

void put_record(struct link *link, int source, size_t size)
{
    struct header header = {(uint16_t)source, (uint16_t)size, (uint32_t)records_of(source)};
    struct iovec parts[] = {{&header, sizeof header}, {text_at(header.sequence), size}};
    CHECK_THAT(writev(link->fd, parts, 2), ==, sizeof header + size);
    /* Relaxed, so that the test orders no threads that the shim should. */
    atomic_fetch_add_explicit(&records[source], 1, memory_order_relaxed);
}

static long read_whole(const struct link *link, void *bytes, size_t size)
{
    return RAW(recvfrom, link->peer, bytes, size, MSG_WAITALL);
}

static void read_records(struct link *link)
{
    for (struct header header = {0}; read_whole(link, &header, sizeof header) > 0;) {
        static char body[UINT16_MAX];
        CHECK_THAT(header.source, <, MOST_SOURCES);
        CHECK_THAT(header.sequence, ==, seen[header.source]++);
        CHECK_THAT(read_whole(link, body, header.size), ==, header.size);
        CHECK(memcmp(body, text_at(header.sequence), header.size) == 0);
    }
}

struct link *link_for_records(void)
{
    struct link *link = link_open(0);
    if (link_is_unix(link)) {
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before);
        reader = start_thread(read_records, link);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    return link;
}

void finish_records(struct link *link)
{
    MUST(close(link->fd));
    if (reader)
        join(reader);
    else
        read_records(link);
    for (int source = 0; source < MOST_SOURCES; source++)
        CHECK_THAT(seen[source], ==, records_of(source));
    if (shim_is_loaded())
        CHECK_THAT(TOTAL(HELD_WRITES), >, 0);
}
