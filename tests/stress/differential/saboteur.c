/* A preload library with a fault of choice, to show that the differential test notices. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static int sabotages(const char *fault)
{
    const char *chosen = getenv("SABOTAGE");
    return chosen && strcmp(chosen, fault) == 0;
}

ssize_t send(int fd, const void *bytes, size_t length, int flags)
{
    static atomic_uint calls;
    if (length > 8 && ++calls == 100 && sabotages("lose a write"))
        return (ssize_t)length;
    if (flags & MSG_DONTWAIT && sabotages("invent EAGAIN")) {
        errno = EAGAIN;
        return -1;
    }
    ssize_t sent = sendto(fd, bytes, length, flags, NULL, 0);
    if (sent < 0 && errno == EPIPE && sabotages("change an error"))
        errno = ECONNRESET;
    return sent;
}
