/* A module for RTLD_DEEPBIND. It needs libplugin.so, which has a `sleep` of its own. */
#include <dlfcn.h>
#include <sys/socket.h>
#include <unistd.h>

ssize_t deep_write(int fd, const void *bytes, size_t size);
int deep_call_own_sleep(void);
void deep_look_up(const char *name, void **found);

#ifdef KEEPS_ADDRESS
static __typeof__(send) *kept;

__attribute__((constructor)) static void keep_address(void)
{
    kept = send;
}
#define send kept
#endif

ssize_t deep_write(int fd, const void *bytes, size_t size)
{
    return send(fd, bytes, size, 0);
}

int deep_call_own_sleep(void)
{
    return (int)sleep(0);
}

void deep_look_up(const char *name, void **found)
{
    *found = dlsym(RTLD_DEFAULT, name);
}
