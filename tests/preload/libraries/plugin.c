/* A module for dlopen. With RTLD_DEEPBIND its calls bind straight to libc, past the shim. */
#include <unistd.h>

ssize_t plugin_write(int fd, const void *bytes, size_t size);

ssize_t plugin_write(int fd, const void *bytes, size_t size)
{
    return write(fd, bytes, size);
}

/* It has the name of a hook. */
unsigned sleep(unsigned seconds)
{
    return seconds + 42;
}

void write_nothing(void);

void write_nothing(void)
{
}
