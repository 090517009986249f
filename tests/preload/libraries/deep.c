/* A module for RTLD_DEEPBIND. It needs libplugin.so, which has a `sleep` of its own. */
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t deep_write(int fd, const void *bytes, size_t size);
ssize_t deep_write_by_table(int fd, const void *bytes, size_t size);
int deep_call_own_sleep(void);

static ssize_t (*volatile table[])(int, const struct iovec *, int) = {writev};

ssize_t deep_write(int fd, const void *bytes, size_t size)
{
    return send(fd, bytes, size, 0);
}

ssize_t deep_write_by_table(int fd, const void *bytes, size_t size)
{
    return table[0](fd, &(struct iovec){(void *)bytes, size}, 1);
}

int deep_call_own_sleep(void)
{
    return (int)sleep(0);
}
