/*
 * A library preloaded beside the shim. It writes to a connection of its own from its constructor,
 * from its destructor and from malloc, as a tracing allocator does. So any allocation by the shim,
 * or by dlsym for it, comes back into the hooks. At the end it prints how many bytes arrived.
 */
#include "tests/support/raw.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static int connection = -1;
static int peer = -1;
static atomic_long written;

static void trace(void)
{
    /* Before there is a connection this fails, but it still enters the hook. */
    if (write(connection, "x", 1) == 1)
        written++;
}

void *malloc(size_t size)
{
    trace();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    trace();
    return __libc_calloc(count, size);
}

__attribute__((constructor)) static void connect_and_write(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &size) ||
        connect(fd, (struct sockaddr *)&address, size))
        abort();
    peer = (int)RAW(accept4, listener, NULL, NULL, 0);
    close(listener);
    connection = fd;
    trace();
    trace();
}

__attribute__((destructor)) static void write_and_count(void)
{
    trace();
    trace();
    int fd = connection;
    connection = -1;
    close(fd);

    long received = 0;
    char bytes[256];
    for (long size; (size = RAW(read, peer, bytes, sizeof bytes)) > 0;)
        received += size;
    printf("written=%ld received=%ld\n", +written, received);
}
